import pytest
import torch
from torch.distributions import Normal
from torch.nn.functional import binary_cross_entropy_with_logits

from core.methods.m2.networks import Bernoulli, Gaussian
from core.methods.m2.objective import all_labels, two_labels
from core.training.noise import Noise, step_keys


def label_sum(estimator, logits, bounds, draws):
    logits = torch.tensor(logits, requires_grad=True)
    labels, weights = estimator(logits.log_softmax(0).expand(1, draws, -1), Noise(step_keys([0], 1)[0]))
    value = (weights * torch.tensor(bounds)[labels]).sum(-1).mean()
    return [value.item(), *torch.autograd.grad(value, logits)[0].tolist()]


@pytest.mark.parametrize("logits", [[0.3, 1.0, -1.0, 0.0], [0.0, 0.0, 0.0, 0.0], [200.0, 0.0, -200.0, 0.0]])
def test_two_labels_give_the_full_sum_and_its_gradient_on_average(logits):
    bounds = [-101.0, -103.0, -98.0, -105.0]
    exact = label_sum(all_labels, logits, bounds, 1)
    assert label_sum(two_labels, logits, bounds, 100_000) == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize(("pixels", "spread"), [(49, 8), (50, 8), (52, 8), (52, 100)])
def test_the_bernoulli_likelihood_and_its_gradient_equal_torchs(pixels, spread):
    generator = torch.Generator().manual_seed(0)
    logits = (spread * torch.randn(2, 3, 4, pixels, generator=generator)).requires_grad_()
    x, weights = torch.rand(2, 3, pixels, generator=generator), torch.rand(2, 3, 4, generator=generator)
    ours = Bernoulli()(logits, x)
    theirs = -binary_cross_entropy_with_logits(logits, x[:, :, None].expand_as(logits), reduction="none").sum(-1)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(each, logits, weights) for each in (ours, theirs)))


def test_the_gaussian_likelihood_is_a_density_whose_variance_has_a_floor():
    likelihood, x = Gaussian(1, 3), torch.tensor([[[0.0, 1.0, -2.0]]])
    likelihood.log_excess_variance.data.fill_(-100)
    expected = Normal(0, 0.05**0.5).log_prob(x).sum().item()
    assert likelihood(torch.zeros(1, 1, 1, 3), x).item() == pytest.approx(expected)
