"""The class prior p(y): how common each class is in the training pool."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from core.methods import Problem

_RATE = 0.01
# Under 1, so that the labels' shares pull back a class that the predictions begin to lose.
_TRUST = 0.75


class ClassPrior(nn.Module):
    """`shares` [P, classes] are equal, or else estimated as training goes.

    Labels picked by class or by features say little about the true shares. So the estimate only starts from
    theirs, and then is a geometric mean of those and a running mean of the classifier's predictions.
    """

    shares: Tensor
    predicted: Tensor
    start: Tensor

    def __init__(self, problems: Sequence[Problem], *, estimated: bool) -> None:
        super().__init__()
        counts = np.stack([np.bincount(problem.y[problem.labelled]) for problem in problems])
        weights = torch.tensor(counts if estimated else np.ones_like(counts), dtype=torch.float32)
        for name in ("shares", "predicted", "start"):
            self.register_buffer(name, weights / weights.sum(1, keepdim=True))
        self._estimated = estimated

    @torch.no_grad()
    def observe(self, mean_q: Tensor) -> None:
        """Take in a batch's mean prediction [P, classes], which is nowhere zero."""
        if self._estimated:
            self.predicted.lerp_(mean_q, _RATE)
            self.shares.copy_(self.start.log().lerp(self.predicted.log(), _TRUST).softmax(-1))
