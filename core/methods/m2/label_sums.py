"""Ways to take sum_y q(y|x) L(x,y). Each turns log q [P, B, classes] into labels and weights [P, B, K]."""

import torch
from torch import Tensor

from core.training.noise import Noise


def all_labels(log_q: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
    return torch.arange(log_q.shape[-1], device=log_q.device).expand_as(log_q), log_q.exp()


def two_labels(log_q: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
    """The likeliest label, and one drawn from the rest. The sum and its gradient are both unbiased."""
    with torch.no_grad():
        first = log_q.argmax(-1, keepdim=True)
        rest = log_q.scatter(-1, first, -torch.inf)
        gumbel = -(-noise.uniform(*log_q.shape[1:]).log()).log()
        second = (rest + gumbel).argmax(-1, keepdim=True)
    log_second = log_q.gather(-1, second)
    # Its value is the mass of the rest; its gradient is the score function, with the first as the baseline.
    weight = rest.exp().sum(-1, keepdim=True) * (log_second - log_second.detach()).exp()
    return torch.cat([first, second], dim=-1), torch.cat([1 - weight, weight], dim=-1)


LABEL_SUMS = {"all": all_labels, "two": two_labels}
