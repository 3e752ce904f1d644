"""D(q || p) for q = N(m, v) and p = N(0, 1), element by element.

`DIVERGENCE_TRAITS`, beside the spec, gives the range of v in which each one holds.
"""

from collections.abc import Callable
from functools import cache
from math import exp, log

import torch
from numpy.polynomial.hermite_e import hermegauss
from torch import Tensor

from core.methods.m2 import DivergenceName
from core.methods.m2.priors import normal_cdf

LOG_CAP = 10.0
"""Past e^LOG_CAP, the exponential in M(a) goes on as a straight line, so that it cannot overflow."""
_NODES = 16
_FAR, _FLAT = 1e4, 10.0


def _kl(m: Tensor, v: Tensor) -> Tensor:
    return (m * m + v - 1 - v.log()) / 2


def _reverse_kl(m: Tensor, v: Tensor) -> Tensor:
    return ((m * m + 1) / v - 1 + v.log()) / 2


def _moment_excess(a: float, m: Tensor, v: Tensor) -> Tensor:
    """M(a) - 1, where M(a) is the integral of q^a p^(1-a). It is finite for d > 0."""
    d = a + (1 - a) * v
    log_moment = ((1 - a) * v.log() - d.log() + a * (a - 1) * m * m / d) / 2
    capped = log_moment.clamp(max=LOG_CAP)
    return capped.expm1() + exp(LOG_CAP) * (log_moment - LOG_CAP).relu()


def _total_variation(m: Tensor, v: Tensor) -> Tensor:
    """The mass that q has over p between the two points where their densities cross."""
    m = m.abs()
    # q - p is zero at the crossings, so moving them changes nothing and they need no gradient.
    with torch.no_grad():
        # The roots of (v - 1) u^2 + 2 m u - (m^2 + v log v), in the form that survives v = 1.
        s = m + (v * (m * m + (v - 1) * v.log())).sqrt()
        crossings = torch.stack([(m * m + v * v.log()) / s, s / (1 - v)]).nan_to_num().clamp(-_FAR, _FAR)
    excess = normal_cdf((crossings - m) * v.rsqrt()) - normal_cdf(crossings)
    return (excess[0] - excess[1]).abs()


@cache
def _quadrature(device: torch.device, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Gauss-Hermite nodes and weights for a mean over N(0, 1)."""
    nodes, weights = (torch.tensor(each, dtype=dtype, device=device) for each in hermegauss(_NODES))
    return nodes, weights / weights.sum()


def _jensen_shannon(w: float, m: Tensor, v: Tensor) -> Tensor:
    """With t = log(w q / ((1-w) p)), it is H(w) - w E_q[(1 + e^-t) log(1 + e^t) - t].

    Both halves are written as means over q, so that the nodes cannot miss a narrow q.
    """
    eps, weights = _quadrature(m.device, m.dtype)
    u = torch.addcmul(m[..., None], v.sqrt()[..., None], eps)
    t = ((u * u - eps * eps - v.log()[..., None]) / 2 + log(w / (1 - w))).clamp(-_FLAT, 2 * _FLAT)
    odds = t.exp()
    integrand = (1 + odds).log() * (1 + 1 / odds) - t
    return -w * log(w) - (1 - w) * log(1 - w) - w * (integrand * weights).sum(-1)


DIVERGENCES: dict[DivergenceName, Callable[[Tensor, Tensor], Tensor]] = {
    "kl": _kl,
    "reverse_kl": _reverse_kl,
    "total_variation": _total_variation,
    "pearson": lambda m, v: _moment_excess(-1, m, v),
    "neyman": lambda m, v: _moment_excess(2, m, v),
    "hellinger": lambda m, v: -2 * _moment_excess(0.5, m, v),
    "jeffrey": lambda m, v: _kl(m, v) + _reverse_kl(m, v),
    "jensen_shannon": lambda m, v: _jensen_shannon(0.5, m, v),
    "jensen_shannon_weighted": lambda m, v: _jensen_shannon(0.6, m, v),
    "gan": lambda m, v: 2 * _jensen_shannon(0.5, m, v) - log(4),
    "alpha": lambda m, v: _moment_excess(1 - 3, m, v) / (3 * (3 - 1)),
}
