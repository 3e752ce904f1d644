"""M2's networks. On MNIST: classifier 784-256-10, encoder 794-256-128-(32+32), decoder 42-128-256-784."""

from collections.abc import Sequence
from math import gcd, log, pi
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from core.methods import TrainingSet
from core.methods.m2 import M2Spec
from core.methods.m2.class_prior import ClassPrior
from core.methods.mlp import Classifier
from core.seeds import stream
from core.training.networks import Linear
from core.training.rows import DeviceRows

_WIDE, _NARROW = 256, 128
_LANES = 16
# Without a floor, a constant or two-valued column would earn an unbounded likelihood.
_MIN_VARIANCE = 0.05
# Below it softplus is 0 to within 2e-9. Above it a product of _FACTORS sigmoids cannot underflow.
_MIN_LOGIT, _FACTORS = -20.0, 4


class Posterior(nn.Module):
    """q(z|x,y). Its first layer is split, so that x passes through it once however many labels it tries."""

    def __init__(self, size: int, classes: int, latent: int, generators: list[np.random.Generator]) -> None:
        super().__init__()
        self.input = Linear(size + classes, _WIDE, generators)
        weights = self.input.weight.detach().split([size, classes], dim=1)
        self.input.weight, self.label = (nn.Parameter(part.clone()) for part in weights)
        self.hidden = Linear(_WIDE, _NARROW, generators)
        self.output = Linear(_NARROW, 2 * latent, generators)

    def forward(self, embedded: Tensor, y: Tensor) -> Sequence[Tensor]:
        """The mean and the raw log-variance, float32 [P, R, latent], from `input`(x) and one-hot y."""
        # With a ragged edge, the float32 product for the gradient rounds differently on two threads than on one.
        spare = -y.shape[-1] % _LANES
        hidden = torch.baddbmm(embedded, pad(y, (0, spare)), pad(self.label, (0, 0, 0, spare))).relu_()
        return self.output(self.hidden(hidden).relu_()).float().chunk(2, dim=-1)


class Decoder(nn.Module):
    """The parameters of p(x|z,y)."""

    def __init__(self, size: int, classes: int, latent: int, generators: list[np.random.Generator]) -> None:
        super().__init__()
        self.input = Linear(latent + classes, _NARROW, generators)
        self.hidden = Linear(_NARROW, _WIDE, generators)
        self.output = Linear(_WIDE, size, generators)

    def forward(self, z: Tensor, y: Tensor) -> Tensor:
        """[P, R, size] from z [P, R, latent] and one-hot y [P, R, classes]."""
        return self.output(self.hidden(self.input(torch.cat([z, y], dim=-1)).relu_()).relu_())


class Networks(nn.Module):
    def __init__(self, pool: DeviceRows, train_sets: Sequence[TrainingSet], spec: M2Spec, seeds: Sequence[int]) -> None:
        super().__init__()
        classes, generators = train_sets[0].classes, [stream(seed, "autoencoder") for seed in seeds]
        self.class_prior = ClassPrior(train_sets, seeds, estimated=spec.class_shares == "estimated")
        self.classifier = Classifier(pool, classes, spec, seeds)
        self.encoder = Posterior(pool.size, classes, spec.latent_size, generators)
        self.decoder = Decoder(pool.size, classes, spec.latent_size, generators)
        self.likelihood = Bernoulli() if pool.image else Gaussian(len(seeds), pool.size)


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
