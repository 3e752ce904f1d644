"""Image features by name. An extractor looks at one image at a time, so its output can be cached."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from core.arrays import Array
from core.context import Context
from core.data.inputs import Canvas, Images
from core.features.handcrafted import handcrafted
from core.features.hog import hog
from core.features.pretrained import DENSENET121, DINOV2, RESNET18
from core.specs.dataset import ImageShape

_LARGEST_SIDE = 64


def _own_size(shape: ImageShape) -> Canvas:
    height, width = (min(side or _LARGEST_SIDE, _LARGEST_SIDE) for side in (shape.height, shape.width))
    return Canvas(height=height, width=width, channels=shape.channels)


@dataclass(frozen=True)
class Extractor:
    load: Callable[[torch.device], Callable[[Tensor], Tensor]]
    """Gives the function from uint8 [N, H, W, C] on that device to features [N, ...]."""
    canvas: Callable[[ImageShape], Canvas] = _own_size
    batch: int = 256


EXTRACTORS: dict[str, Extractor] = {
    "pixels": Extractor(lambda device: lambda images: images),
    "hog": Extractor(lambda device: hog, batch=64),
    "handcrafted": Extractor(lambda device: handcrafted),
    "densenet121": Extractor(DENSENET121.load, DENSENET121.canvas, DENSENET121.batch),
    "resnet18": Extractor(RESNET18.load, RESNET18.canvas, RESNET18.batch),
    "dinov2": Extractor(DINOV2.load, DINOV2.canvas, DINOV2.batch),
}


@torch.inference_mode()
def extract(name: str, images: Images, canvas: Canvas, context: Context) -> Array:
    extractor = EXTRACTORS[name]
    function = extractor.load(context.device)
    features, done = np.empty(0), 0
    for batch in images.batches(canvas, extractor.batch):
        block = function(torch.from_numpy(batch).to(context.device)).cpu().numpy()
        if done == 0:
            features = np.empty((len(images), *block.shape[1:]), block.dtype)
        features[done : done + len(block)] = block
        done += len(block)
        context.monitor.progress(done / len(images))
    return features
