from itertools import product

import numpy as np
import pytest
import torch
from scipy import stats

from core.methods.m2 import DIVERGENCE_TRAITS
from core.methods.m2.divergences import DIVERGENCES
from core.methods.m2.priors import PRIORS
from core.training.noise import Noise, step_keys

DISTRIBUTIONS = {
    "normal": stats.norm(),
    "beta_1_1": stats.beta(1, 1),
    "beta_1_2": stats.beta(1, 2),
    "beta_2_1": stats.beta(2, 1),
    "lognormal": stats.lognorm(1),
    "cauchy": stats.cauchy(),
    "exponential": stats.expon(),
}


@pytest.mark.parametrize("name", PRIORS)
def test_samples_follow_scipys_distribution(name):
    z = PRIORS[name].latent(Noise(step_keys([0], 1)[0]).normal(20_000))
    assert stats.kstest(z[0].numpy(), DISTRIBUTIONS[name].cdf).pvalue > 0.01


@pytest.mark.parametrize("name", PRIORS)
def test_the_map_is_the_quantile_function_far_into_both_tails(name):
    u = np.linspace(-5, 5, 41)
    z = PRIORS[name].latent(torch.tensor(u, dtype=torch.float32))
    assert z.numpy() == pytest.approx(DISTRIBUTIONS[name].ppf(stats.norm.cdf(u)), rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("name", PRIORS)
def test_squashing_gives_every_prior_the_same_centre_and_spread(name):
    low, median, high = PRIORS[name].squashed(torch.tensor(stats.norm.ppf([0.25, 0.5, 0.75]))).sinh().tolist()
    assert (median, high - low) == pytest.approx((0, 1.349), abs=1e-3)


@pytest.mark.parametrize(("prior", "divergence"), list(product(PRIORS, DIVERGENCES)))
def test_values_and_gradients_are_finite_at_the_prior_and_in_the_far_tails(prior, divergence):
    traits = DIVERGENCE_TRAITS[divergence]
    variances = [traits.min_variance, 1, min(traits.max_variance, 1e6)]
    points = torch.tensor(list(product([0, 1e-20, 4, -6, 40, -1e4], variances, [0, -5.3, 5.3])))
    m, v, eps = points.requires_grad_().T
    u = m + v.sqrt() * eps
    value = PRIORS[prior].latent(u) + PRIORS[prior].squashed(u) + DIVERGENCES[divergence](m, v)
    value.sum().backward()
    assert value.isfinite().all()
    assert points.grad.isfinite().all()
