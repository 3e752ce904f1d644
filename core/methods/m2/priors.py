"""The priors, each as the map T = F^-1(Phi(.)) that turns a standard normal into it.

The posterior is the image of N(m, v) under the same map. A bijection leaves an f-divergence unchanged, so
D(posterior || prior) = D(N(m, v) || N(0, 1)) whatever the prior.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import pi, sqrt

import torch
from torch import Tensor
from torch.nn.functional import hardtanh

from core.methods.m2 import PriorName

# Beyond this, float32 rounds Phi(u) to 1. A standard normal gets there once in 1.7 million draws.
_TAIL = 5.0
_NORMAL_QUARTILE = 0.6744897501960817


def normal_cdf(u: Tensor) -> Tensor:
    """Phi(u), accurate in the lower tail, where `torch.special.ndtr` cancels."""
    return torch.erfc(u * -sqrt(0.5)) / 2


def _cauchy(u: Tensor) -> Tensor:
    """tan(pi (Phi(u) - 1/2)), with the cosine taken from the tail's mass, where it does not cancel."""
    return torch.sin(pi * (normal_cdf(u) - 0.5)) / torch.sin(pi * normal_cdf(-u.abs()))


def _asinh(z: Tensor) -> Tensor:
    """`torch.asinh` is not vectorised on a CPU. Taken at |z|, the sum does not cancel."""
    sign = torch.ones_like(z).copysign_(z.detach())
    return sign * torch.addcmul((z * z + 1).sqrt(), sign, z).log()


@dataclass(frozen=True)
class Prior:
    transport: Callable[[Tensor], Tensor]

    def latent(self, u: Tensor) -> Tensor:
        """z = T(u). `hardtanh` is a clamp with a faster gradient."""
        return self.transport(hardtanh(u, -_TAIL, _TAIL))

    def squashed(self, u: Tensor) -> Tensor:
        """asinh of z, centred and scaled by the prior's quartiles: every prior then has a like range."""
        low, median, high = self._quartiles
        return _asinh((self.latent(u) - median) * (2 * _NORMAL_QUARTILE / (high - low)))

    @cached_property
    def _quartiles(self) -> list[float]:
        return self.transport(_NORMAL_QUARTILE * torch.tensor([-1.0, 0.0, 1.0])).tolist()


PRIORS: dict[PriorName, Prior] = {
    "normal": Prior(lambda u: u),
    "beta_1_1": Prior(normal_cdf),
    "beta_1_2": Prior(lambda u: 1 - normal_cdf(-u).sqrt()),
    "beta_2_1": Prior(lambda u: normal_cdf(u).sqrt()),
    "lognormal": Prior(torch.exp),
    "cauchy": Prior(_cauchy),
    "exponential": Prior(lambda u: -normal_cdf(-u).log()),
}
