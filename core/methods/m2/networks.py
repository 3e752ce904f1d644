"""M2's networks. On MNIST: classifier 784-256-10, encoder 794-256-128-(32+32), decoder 42-128-256-784."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from core.methods import Problem
from core.methods.m2.class_prior import ClassPrior
from core.methods.m2.likelihoods import Bernoulli, Gaussian
from core.methods.mlp import Classifier
from core.seeds import stream
from core.specs.methods.m2 import M2Spec
from core.training.pack import Linear
from core.training.rows import Pool

_WIDE, _NARROW = 256, 128
_LANES = 16


class Encoder(nn.Module):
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
    def __init__(self, pool: Pool, problems: Sequence[Problem], spec: M2Spec, seeds: Sequence[int]) -> None:
        super().__init__()
        assert spec.latent_size
        classes, generators = problems[0].classes, [stream(seed, "autoencoder") for seed in seeds]
        self.class_prior = ClassPrior(problems, seeds, estimated=spec.class_shares == "estimated")
        self.classifier = Classifier(pool, classes, spec, seeds)
        self.encoder = Encoder(pool.size, classes, spec.latent_size, generators)
        self.decoder = Decoder(pool.size, classes, spec.latent_size, generators)
        self.likelihood = Bernoulli() if pool.image else Gaussian(len(seeds), pool.size)
