"""Parts of the networks that train one run at a time, and the way from such a network to its weights and back."""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from core.arrays import Array, Floats
from core.features.scaling import Scaler
from core.methods import Weights
from core.methods.blocks import in_blocks
from core.training.rows import Pool

_LEAST_VARIANCE = 1e-4
_BLOCK = 256

_Network = TypeVar("_Network", bound=nn.Module)


def dense(*sizes: int) -> nn.Sequential:
    """Linear layers with ReLU between them."""
    layers = [layer for shape in pairwise(sizes) for layer in (nn.Linear(*shape), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers[:-1])


def extractor(shape: tuple[int, ...]) -> nn.Sequential:
    """From `shaped` rows to [B, width]: four convolutions for images (H, W, C), else one dense layer."""
    if len(shape) == 1:
        return nn.Sequential(nn.Linear(shape[0], 256), nn.ReLU())
    height, width, channels = shape
    # Strides in place of pooling, which is slow on a CPU.
    convolutions = (
        nn.Conv2d(channels, 32, 5, stride=2 if min(height, width) > 16 else 1, padding=2),
        nn.Conv2d(32, 64, 3, stride=2, padding=1),
        nn.Conv2d(64, 64, 3, padding=1),
        nn.Conv2d(64, 64, 3, stride=2, padding=1),
    )
    return nn.Sequential(*(layer for each in convolutions for layer in (each, nn.ReLU(inplace=True))), nn.Flatten())


def shaped(x: Tensor, shape: tuple[int, ...], equalize: float | None = None) -> Tensor:
    """Flattened images of `shape` as channels-last [B, C, H, W] about 0; rows of features stay as they are.

    `equalize` is how far each image is standardised, from 0 to 1.
    """
    if len(shape) == 1:
        return x
    images = (x - 0.5).view(-1, *shape)
    if equalize:
        images = images - equalize * images.mean((1, 2, 3), keepdim=True)
        power = images.square().mean((1, 2, 3), keepdim=True)
        images = images * (power + _LEAST_VARIANCE) ** (-equalize / 2)
    return images.permute(0, 3, 1, 2)


def initialise(network: nn.Module, rng: np.random.Generator) -> None:
    """He-normal convolutions, Xavier-normal dense layers and zero biases, all from `rng`."""
    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            draw = nn.init.kaiming_normal_ if isinstance(layer, nn.Conv2d) else nn.init.xavier_normal_
            draw(layer.weight, generator=generator)
            nn.init.zeros_(layer.get_parameter("bias"))


def saved(network: nn.Module, pool: Pool) -> Weights:
    """The network's state, with the scaling of the rows that it learnt from."""
    weights = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    return weights | pool.scaler.weights()


def classes_of(weights: Weights, head: str) -> int:
    """The number of outputs of the `dense` layers that were saved under the name `head`."""
    return len(weights[max(name for name in weights if name.startswith(f"{head}.") and name.endswith("bias"))])


@torch.inference_mode()
def outputs(
    network: _Network, part: Callable[[_Network, Tensor], Tensor], weights: Weights, x: Array, device: torch.device
) -> Floats:
    """Load `saved` weights into `network`, and apply its method `part` to the flattened rows of `x`."""
    network.to(device).eval().load_state_dict({name: torch.tensor(weights[name]) for name in network.state_dict()})
    scaler = Scaler.of(weights)
    # In full float32, so that a GPU's scores are those of a downloaded model on a CPU.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        return in_blocks(
            lambda block: part(network, torch.from_numpy(scaler(block)).to(device)).cpu().numpy(), x, _BLOCK
        )
