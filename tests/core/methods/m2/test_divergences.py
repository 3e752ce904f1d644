import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from core.methods.m2 import DIVERGENCE_TRAITS
from core.methods.m2.divergences import DIVERGENCES, LOG_CAP


def jensen_shannon(w):
    def integrand(q, p):
        r = w * q + (1 - w) * p
        return w * q * np.log(q / r) + (1 - w) * p * np.log(p / r)

    return integrand


INTEGRANDS = {
    "kl": lambda q, p: q * np.log(q / p),
    "reverse_kl": lambda q, p: p * np.log(p / q),
    "total_variation": lambda q, p: abs(q - p) / 2,
    "pearson": lambda q, p: (p - q) ** 2 / q,
    "neyman": lambda q, p: (q - p) ** 2 / p,
    "hellinger": lambda q, p: (np.sqrt(q) - np.sqrt(p)) ** 2,
    "jeffrey": lambda q, p: (q - p) * np.log(q / p),
    "jensen_shannon": jensen_shannon(0.5),
    "jensen_shannon_weighted": jensen_shannon(0.6),
    "gan": lambda q, p: q * np.log(q / (q + p)) + p * np.log(p / (q + p)),
    "alpha": lambda q, p: (q * ((p / q) ** 3 - 1) - 3 * (p - q)) / 6,
}
QUADRATURE = {"jensen_shannon", "jensen_shannon_weighted", "gan"}


def integral(name, m, v):
    u = np.linspace(-25, 25, 100_001)
    q, p = norm.pdf(u, m, np.sqrt(v)).clip(1e-300), norm.pdf(u)
    return np.trapezoid(INTEGRANDS[name](q, p), u)


def tensors(*values):
    return [torch.tensor([value], dtype=torch.float64, requires_grad=True) for value in values]


@pytest.mark.parametrize("name", DIVERGENCES)
@settings(max_examples=8, derandomize=True, deadline=None)
@given(m=st.floats(-1.2, 1.2), v=st.floats(0.85, 1.6))
def test_each_divergence_equals_its_integral(name, m, v):
    tolerance = 1e-4 if name in QUADRATURE else 1e-6
    expected = pytest.approx(integral(name, m, v), rel=tolerance, abs=tolerance)
    assert DIVERGENCES[name](*tensors(m, v)).item() == expected


@pytest.mark.parametrize("name", [*sorted(QUADRATURE), "total_variation"])
def test_bounded_divergences_hold_at_the_ends_of_their_variance_range(name):
    traits = DIVERGENCE_TRAITS[name]
    for v in (traits.min_variance, min(traits.max_variance, 9)):
        for m in (0, -2, 5):
            assert DIVERGENCES[name](*tensors(m, v)).item() == pytest.approx(integral(name, m, v), abs=1e-3)


@pytest.mark.parametrize("name", DIVERGENCES)
@pytest.mark.parametrize(("m", "v"), [(0.7, 0.9), (-0.4, 1.3), (0.5, 1.0)])
def test_gradients_match_finite_differences(name, m, v):
    assert torch.autograd.gradcheck(DIVERGENCES[name], tensors(m, v))


def test_past_the_cap_an_overflowing_divergence_still_pulls_the_mean_back():
    m, v = tensors(100, 1)
    value = DIVERGENCES["neyman"](m, v)
    value.backward()
    assert value.item() == pytest.approx(np.exp(LOG_CAP) * (1 + 100**2 - LOG_CAP) - 1)
    assert m.grad > 0
