"""Our pretrained extractors beside a plain float32 timm loop, on the same images.

python benchmarks/embedding.py [--images 256] [--features dinov2 ...]
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_sample_images
from torch import Tensor

from core.features.pretrained import DENSENET121, DINOV2, RESNET18, Pretrained
from core.precision import has_bfloat16

MODELS = {"densenet121": DENSENET121, "resnet18": RESNET18, "dinov2": DINOV2}
PLAIN_BATCH = 32
CPU = torch.device("cpu")


def crops(count: int, side: int) -> Tensor:
    """uint8 [count, side, side, 3], cut from the two photos that scikit-learn ships."""
    photos = [Image.fromarray(photo) for photo in load_sample_images().images]
    corners = np.random.default_rng(0).integers(0, 170, (count, 2)).tolist()
    cut = [photos[i % 2].resize((side, side), box=(x, y, x + 256, y + 256)) for i, (x, y) in enumerate(corners)]
    return torch.from_numpy(np.array(cut))


def plain(model: Pretrained) -> Callable[[Tensor], Tensor]:
    network: Any = model.network()
    mean, std = (torch.tensor(network.pretrained_cfg[key]) for key in ("mean", "std"))
    return lambda images: network(((images / 255 - mean) / std).permute(0, 3, 1, 2).contiguous())


@torch.inference_mode()
def timed(embed: Callable[[Tensor], Tensor], images: Tensor, batch: int) -> tuple[Tensor, float]:
    """The features, and images per second of CPU time after one batch of warm-up."""
    embed(images[:batch])
    start = time.process_time()
    features = torch.cat([embed(some) for some in images.split(batch)])
    return features, len(images) / (time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=256)
    parser.add_argument("--features", nargs="+", choices=MODELS, default=list(MODELS))
    arguments = parser.parse_args()
    print(f"bfloat16: {has_bfloat16(CPU)}, threads: {torch.get_num_threads()}; images per CPU second\n")
    print("| Features | Plain float32 | fewlabel | Speed-up | Least cosine |\n|---|---|---|---|---|")
    for name in arguments.features:
        model = MODELS[name]
        images = crops(arguments.images, model.side)
        expected, slow = timed(plain(model), images, PLAIN_BATCH)
        features, fast = timed(model.load(CPU), images, model.batch)
        cosine = torch.cosine_similarity(features, expected).min()
        print(f"| {name} | {slow:.1f} | {fast:.1f} | {fast / slow:.2f}x | {cosine:.4f} |", flush=True)


if __name__ == "__main__":
    main()
