"""Parts for a pack: P independent runs of one architecture, trained as one batched model.

Every parameter and activation has the run as its first dimension. A single run is a pack of one.
"""

from collections.abc import Callable, Sequence
from math import sqrt

import numpy as np
import torch
from torch import Tensor, nn

from core.arrays import Array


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


def unpack(model: nn.Module, run: int) -> dict[str, Array]:
    """One run's parameters and buffers."""
    return {name: tensor[run].cpu().numpy().copy() for name, tensor in model.state_dict().items()}
