"""log p(x|z,y), from the decoder's output [P, B, K, D] for K labels of each row x [P, B, D], as [P, B, K]."""

from math import log, pi

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

# Without a floor, a constant or two-valued column would earn an unbounded likelihood.
_MIN_VARIANCE = 0.05


class Bernoulli(nn.Module):
    """For pixels in [0, 1]. The decoder gives logits."""

    def forward(self, logits: Tensor, x: Tensor) -> Tensor:
        logits = logits.float()
        return (x[:, :, None] * logits - softplus(logits)).sum(-1)


class Gaussian(nn.Module):
    """For standardised features. The decoder gives means; each feature learns one variance."""

    def __init__(self, runs: int, size: int) -> None:
        super().__init__()
        self.log_excess_variance = nn.Parameter(torch.zeros(runs, 1, 1, size))

    def forward(self, mean: Tensor, x: Tensor) -> Tensor:
        variance = _MIN_VARIANCE + self.log_excess_variance.exp()
        return -((x[:, :, None] - mean).square() / variance + variance.log() + log(2 * pi)).sum(-1) / 2
