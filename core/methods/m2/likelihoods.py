"""log p(x|z,y), from the decoder's output [P, B, K, D] for K labels of each row x [P, B, D], as [P, B, K]."""

from math import gcd, log, pi
from typing import Any

import torch
from torch import Tensor, nn

# Without a floor, a constant or two-valued column would earn an unbounded likelihood.
_MIN_VARIANCE = 0.05
# Below it softplus is 0 to within 2e-9. Above it a product of _FACTORS sigmoids cannot underflow.
_MIN_LOGIT, _FACTORS = -20.0, 4


class _BernoulliSum(torch.autograd.Function):
    """The sum of x logit - softplus(logit), whose gradient is x - sigmoid(logit).

    This is the largest tensor of a step. With softplus(logit) = logit - log sigmoid(logit), one sigmoid serves the
    value and the gradient, and one logarithm serves several pixels. On a CPU that is many times faster than
    `binary_cross_entropy_with_logits`.
    """

    @staticmethod
    def forward(ctx: Any, logits: Tensor, x: Tensor) -> Tensor:
        work, x = logits.to(x.dtype, copy=True), x[:, :, None]
        with torch.autocast(x.device.type, enabled=False):
            linear = (x @ work.mT).squeeze(2) - work.clamp_(min=_MIN_LOGIT).sum(-1)
        products = work.sigmoid_().unflatten(-1, (gcd(x.shape[-1], _FACTORS), -1)).prod(-2)
        ctx.save_for_backward(torch.sub(x, work, out=work).to(logits.dtype))
        return linear + products.log_().sum(-1)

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
