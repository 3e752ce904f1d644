"""The class prior p(y): how common each class is in the training pool."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from core.arrays import Array, Floats
from core.methods import TrainingSet
from core.methods.logistic import fit_logistic, predict_logistic
from core.methods.shares import labelled_at_random, pool_shares
from core.seeds import stream

_SCALING_ROWS = 2000
_RATE = 0.01
# Under 1, so that the first estimate pulls back a class that the predictions begin to lose.
_TRUST = 0.5
# A class seldom has under half the share that it has in a random sample.
_FLOOR, _FLOOR_WEIGHT = 0.5, 0.25


class ClassPrior(nn.Module):
    """`shares` [P, classes] are equal, or else estimated as training goes.

    The estimate is a geometric mean of a first one, made before training, and a running mean of the
    classifier's predictions.
    """

    shares: Tensor
    predicted: Tensor
    start: Tensor
    sampled: Tensor

    def __init__(self, train_sets: Sequence[TrainingSet], seeds: Sequence[int], *, estimated: bool) -> None:
        super().__init__()
        equal = np.full((len(seeds), train_sets[0].classes), 1 / train_sets[0].classes)
        start = np.stack(list(map(_first_estimate, train_sets, seeds))) if estimated else equal
        for name in ("shares", "predicted", "start"):
            self.register_buffer(name, torch.tensor(start, dtype=torch.float32))
        sampled = [[estimated and labelled_at_random(train_set)] for train_set in train_sets]
        self.register_buffer("sampled", torch.tensor(sampled), persistent=False)
        self._estimated = estimated

    @torch.no_grad()
    def observe(self, mean_q: Tensor) -> None:
        """Take in a batch's mean prediction [P, classes], which is nowhere zero."""
        if self._estimated:
            self.predicted.lerp_(mean_q, _RATE)
            self.shares.copy_(self.start.log().lerp(self.predicted.log(), _TRUST).softmax(-1))

    def imbalance(self, mean_q: Tensor) -> Tensor:
        """[P] how far a batch's mean prediction is from what is known of the shares."""
        divergence = (mean_q * (mean_q / self.shares).log()).sum(-1)
        # Uneven shares are known only roughly, and insisting on wrong ones splits a common class.
        evenness = (self.start.amin(-1) / self.start.amax(-1)) ** 3
        # A random sample still bounds them from below, which keeps a rare class from being taught away.
        shortfall = (self.sampled * self.start * (_FLOOR * self.start / mean_q).log().relu()).sum(-1)
        return evenness * divergence + _FLOOR_WEIGHT * shortfall


def _first_estimate(train_set: TrainingSet, seed: int) -> Floats:
    """The pool's shares, as far as the labels and a linear model show them."""
    generator = stream(seed, "class shares")

    def predict(x: Array) -> Floats:
        rows = np.union1d(train_set.labelled, generator.permutation(len(train_set.x))[:_SCALING_ROWS])
        sample = replace(train_set, x=train_set.x[rows], y=train_set.y[rows], sampled=train_set.sampled[rows])
        return predict_logistic(fit_logistic(sample), x)

    return pool_shares(train_set, predict, generator)
