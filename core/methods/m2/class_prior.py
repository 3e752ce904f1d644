"""The class prior p(y): how common each class is in the training pool."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from core.arrays import Array, Floats
from core.methods import Problem
from core.methods.logistic import fit_logistic, predict_logistic
from core.methods.shares import share_shift
from core.seeds import stream

_SCALING_ROWS = 2000
_RATE = 0.01
# Under 1, so that the first estimate pulls back a class that the predictions begin to lose.
_TRUST = 0.5


class ClassPrior(nn.Module):
    """`shares` [P, classes] are equal, or else estimated as training goes.

    The estimate is a geometric mean of a first one, made before training, and a running mean of the
    classifier's predictions.
    """

    shares: Tensor
    predicted: Tensor
    start: Tensor

    def __init__(self, problems: Sequence[Problem], seeds: Sequence[int], *, estimated: bool) -> None:
        super().__init__()
        equal = np.full((len(seeds), problems[0].classes), 1 / problems[0].classes)
        start = np.stack(list(map(_first_estimate, problems, seeds))) if estimated else equal
        for name in ("shares", "predicted", "start"):
            self.register_buffer(name, torch.tensor(start, dtype=torch.float32))
        self._estimated = estimated

    @torch.no_grad()
    def observe(self, mean_q: Tensor) -> None:
        """Take in a batch's mean prediction [P, classes], which is nowhere zero."""
        if self._estimated:
            self.predicted.lerp_(mean_q, _RATE)
            self.shares.copy_(self.start.log().lerp(self.predicted.log(), _TRUST).softmax(-1))


def _first_estimate(problem: Problem, seed: int) -> Floats:
    """The labelled rows' shares, corrected where a linear model finds clearly other ones in the pool."""
    generator = stream(seed, "class shares")

    def predict(x: Array) -> Floats:
        rows = np.union1d(problem.labelled, generator.permutation(len(problem.x))[:_SCALING_ROWS])
        sample = replace(problem, x=problem.x[rows], y=problem.y[rows], sampled=problem.sampled[rows])
        return predict_logistic(fit_logistic(sample), x)

    shares = np.bincount(problem.y[problem.labelled]) * np.exp(share_shift(problem, predict, generator))
    return shares / shares.sum()
