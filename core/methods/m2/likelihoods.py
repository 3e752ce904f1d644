"""log p(x|z,y), from the decoder's output [P, B, K, D] for K labels of each row x [P, B, D], as [P, B, K]."""

from math import log, pi
from typing import Any

import torch
from torch import Tensor, nn

# Without a floor, a constant or two-valued column would earn an unbounded likelihood.
_MIN_VARIANCE = 0.05
# Keeps the sigmoid from underflowing. A lower logit counts as this one, and keeps its gradient.
_MIN_LOGIT = -40.0


class _BernoulliSum(torch.autograd.Function):
    """The sum of (x - 1) logit + log sigmoid(logit), whose gradient is x - sigmoid(logit).

    This is the largest tensor of a step. Sharing one sigmoid between the value and the gradient, and doing
    without log1p, makes it several times faster on a CPU than `binary_cross_entropy_with_logits`.
    """

    @staticmethod
    def forward(ctx: Any, logits: Tensor, x: Tensor) -> Tensor:
        work = logits.to(x.dtype, copy=True).clamp_(min=_MIN_LOGIT)
        with torch.autocast(x.device.type, enabled=False):
            linear = ((x - 1)[:, :, None] @ work.mT).squeeze(2)
        probability = work.sigmoid_()
        ctx.save_for_backward((x[:, :, None] - probability).to(logits.dtype))
        return linear + probability.log_().sum(-1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (residual,) = ctx.saved_tensors
        return residual * gradient[..., None].to(residual.dtype), None


class Bernoulli(nn.Module):
    """For pixels in [0, 1]. The decoder gives logits."""

    def forward(self, logits: Tensor, x: Tensor) -> Tensor:
        return _BernoulliSum.apply(logits, x)


class Gaussian(nn.Module):
    """For standardised features. The decoder gives means; each feature learns one variance."""

    def __init__(self, runs: int, size: int) -> None:
        super().__init__()
        self.log_excess_variance = nn.Parameter(torch.zeros(runs, 1, 1, size))

    def forward(self, mean: Tensor, x: Tensor) -> Tensor:
        variance = _MIN_VARIANCE + self.log_excess_variance.exp()
        return -((x[:, :, None] - mean).square() / variance + variance.log() + log(2 * pi)).sum(-1) / 2
