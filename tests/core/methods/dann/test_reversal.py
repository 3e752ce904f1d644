import torch
from hypothesis import given
from hypothesis import strategies as st

from core.methods.dann.objective import ramp, reverse_gradient


@given(strength=st.floats(0, 100, width=32), seed=st.integers(0, 1000))
def test_the_reversed_gradient_is_exactly_minus_lambda_times_the_plain_one(strength, seed):
    x, weights = torch.randn(2, 5, 3, generator=torch.Generator().manual_seed(seed))
    x.requires_grad_()
    passed = reverse_gradient(x, torch.tensor(strength))
    plain, reversed_ = (torch.autograd.grad((each * weights).tanh().sum(), x)[0] for each in (x, passed))
    assert torch.equal(passed, x)
    assert torch.equal(reversed_, -strength * plain)


def test_lambda_rises_from_zero_to_nearly_one():
    assert torch.allclose(ramp(torch.tensor([0, 0.1, 1])), torch.tensor([0, 0.4621, 0.9999]), atol=1e-4)
