"""Random numbers as a pure function of a key.

A hash of (key, position) has no state to checkpoint, gives every run of a pack its own stream in one tensor
operation, is the same on CPU and CUDA, and can be captured in a CUDA graph.
"""

from collections.abc import Sequence
from math import prod, sqrt

import numpy as np
import torch
from torch import Tensor

from core.seeds import stream

_BITS = 23  # with the half that keeps a draw off 0 and 1, all that float32 holds


def step_keys(seeds: Sequence[int], steps: int) -> Tensor:
    """int32 [steps, P]: a key for each step of each run."""
    keys = [stream(seed, "noise").integers(-(2**31), 2**31, steps, np.int32) for seed in seeds]
    return torch.from_numpy(np.stack(keys, axis=1))


class Noise:
    """The draws of one step, from keys [P]. Each call gives new numbers, as float32 [P, *shape]."""

    def __init__(self, keys: Tensor) -> None:
        self._keys, self._drawn = keys, 0

    def uniform(self, *shape: int) -> Tensor:
        """Strictly between 0 and 1."""
        start, self._drawn = self._drawn, self._drawn + prod(shape)
        position = torch.arange(start, self._drawn, dtype=torch.int32, device=self._keys.device)
        # Multiply-xorshift rounds in wrapping int32. The masks undo the sign that `>>` shifts in.
        bits = position.mul_(0x2C9277B5) ^ self._keys[:, None]
        for shift, multiplier in ((16, 0x21F0AAAD), (15, 0x735A2D97)):
            bits ^= (bits >> shift).bitwise_and_((1 << 32 - shift) - 1)
            bits *= multiplier
        bits >>= 32 - _BITS
        return bits.float().mul_(2.0**-_BITS).add_(0.5 + 2.0 ** -(_BITS + 1)).view(-1, *shape)

    def symmetric(self, *shape: int) -> Tensor:
        """Uniform between -1 and 1."""
        return self.uniform(*shape).mul_(2).sub_(1)

    def normal(self, *shape: int) -> Tensor:
        return self.symmetric(*shape).erfinv_().mul_(sqrt(2))
