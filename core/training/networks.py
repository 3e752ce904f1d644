"""Parts of networks, for one run or for a pack of them, and the way from a network to its weights and back."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import sqrt
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from core.arrays import Array, Floats, Weights, in_blocks
from core.features.scaling import Scaler
from core.training.rows import DeviceRows

_LEAST_VARIANCE = 1e-4
_BLOCK = 256

_Rows = TypeVar("_Rows", Tensor, Floats)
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


def shaped(x: Tensor, shape: tuple[int, ...], equalize: float) -> Tensor:
    """Flattened images of `shape` as channels-last [B, C, H, W] about 0; rows of features stay as they are.

    `equalize` is how far each image is standardised, from 0 to 1.
    """
    if len(shape) == 1:
        return x
    x = x - 0.5
    if equalize:
        x = equalized(x - equalize * x.mean(1, keepdim=True), equalize, _LEAST_VARIANCE)
    return x.view(-1, *shape).permute(0, 3, 1, 2)


def equalized(x: _Rows, strength: float, least: float, typical: float = 1) -> _Rows:
    """Rows of pixels, each scaled towards the `typical` mean square. `least` keeps a blank one from blowing up."""
    return x * (((x * x).mean(-1)[..., None] + least) / typical) ** (-strength / 2) if strength else x


def initialise(network: nn.Module, rng: np.random.Generator) -> None:
    """He-normal convolutions, Xavier-normal dense layers and zero biases, all from `rng`."""
    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            draw = nn.init.kaiming_normal_ if isinstance(layer, nn.Conv2d) else nn.init.xavier_normal_
            draw(layer.weight, generator=generator)
            nn.init.zeros_(layer.get_parameter("bias"))


def saved(network: nn.Module, pool: DeviceRows) -> Weights:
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


class Linear(nn.Module):
    """[P, B, inputs] to [P, B, outputs], with Xavier-normal weights from each run's own generator."""

    def __init__(self, inputs: int, outputs: int, generators: Sequence[np.random.Generator]) -> None:
        super().__init__()
        draws = np.stack([each.standard_normal((inputs, outputs), np.float32) for each in generators])
        self.weight = nn.Parameter(torch.from_numpy(draws) * sqrt(2 / (inputs + outputs)))
        self.bias = nn.Parameter(torch.zeros(len(generators), 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x, self.weight)


class PerRun:
    """Applies to each run's slice its own function, with one call for all the runs that share one."""

    def __init__(self, functions: Sequence[Callable[..., Tensor]], device: torch.device) -> None:
        self._runs = {
            function: torch.tensor([i for i, own in enumerate(functions) if own == function], device=device)
            for function in dict.fromkeys(functions)
        }
        self._restore = torch.cat(list(self._runs.values())).argsort()

    def __call__(self, *tensors: Tensor) -> Tensor:
        if len(self._runs) == 1:
            return next(iter(self._runs))(*tensors)
        parts = [f(*(each.index_select(0, runs) for each in tensors)) for f, runs in self._runs.items()]
        return torch.cat(parts).index_select(0, self._restore)


def unpack(model: nn.Module, run: int) -> Weights:
    """One run's parameters and buffers."""
    return {name: tensor[run].cpu().numpy().copy() for name, tensor in model.state_dict().items()}
