"""The gradient reversal layer, and the schedule of its lambda."""

from typing import Any

import torch
from torch import Tensor


class _Reversal(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, strength: Tensor) -> Tensor:
        context.save_for_backward(strength)
        return x.view_as(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (strength,) = context.saved_tensors
        return -strength * gradient, None


def reverse_gradient(x: Tensor, strength: Tensor) -> Tensor:
    """`x` itself, whose gradient is multiplied by minus the scalar `strength`, lambda, on its way back."""
    return _Reversal.apply(x, strength)


def ramp(done: Tensor) -> Tensor:
    """From 0 to nearly 1 over training, so that the domain head learns before it is heeded."""
    return 2 / (1 + torch.exp(-10 * done)) - 1
