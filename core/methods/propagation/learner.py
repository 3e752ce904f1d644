"""What each of the blended learners is given and gives back, and which labelled rows are held out to judge it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from core.arrays import Array, Floats, Ints, Weights
from core.methods import TrainingSet
from core.methods.propagation import PropagationSpec

_FOLDS = 5
_ENOUGH_ROWS = 2000
# Copies of a row are held out together, or a learner that memorises would look perfect on a bootstrap
# sample. More copies than this are a common pattern, which new rows will repeat too.
_MOST_COPIES = 8


@dataclass(frozen=True)
class FitResult:
    weights: Weights
    held_out: list[Floats]
    """For each fold, [rows, classes] logits that were reached without that fold's labels."""


@dataclass(frozen=True)
class FitRequest:
    train_set: TrainingSet
    spec: PropagationSpec
    folds: list[Ints]
    """Disjoint sets of labelled rows to hold out in turn. There may be none."""
    rng: np.random.Generator
    progress: Callable[[float], None]
    """Takes the share of this learner's work that is done."""
    note: Callable[[str], None]

    @property
    def training_sets(self) -> list[Ints]:
        """The labelled rows without each fold in turn, and last all of them."""
        labelled = self.train_set.labelled
        return [*(np.setdiff1d(labelled, fold) for fold in self.folds), labelled]

    def refitted(self, fit: Callable[[Ints], Weights], logits: Callable[[Weights, Array], Floats]) -> FitResult:
        """Cross-validate the plain way: one `fit` per training set."""
        fits: list[Weights] = []
        for rows in self.training_sets:
            self.progress(len(fits) / (len(self.folds) + 1))
            fits.append(fit(rows))
        final, x = fits.pop(), self.train_set.x
        return FitResult(final, [logits(each, x[fold]) for each, fold in zip(fits, self.folds, strict=True)])


class Learner(Protocol):
    def learn(self, request: FitRequest) -> FitResult: ...

    def logits(self, weights: Weights, x: Array) -> Floats:
        """[N, classes] on the scale of log-probabilities, up to a constant per row."""


def hold_out(train_set: TrainingSet, rng: np.random.Generator) -> list[Ints]:
    """Up to five disjoint, stratified sets of rows. Each leaves every class a labelled row."""
    rows = train_set.labelled
    keys = np.array([hash(train_set.x[row].tobytes()) for row in rows])
    parts = max(_FOLDS, len(rows) // _ENOUGH_ROWS)
    fold, dealt = np.full(len(rows), -1), 0
    for label in range(train_set.classes):
        members = np.flatnonzero(train_set.y[rows] == label)
        bundle = _bundles(keys[members])
        if count := int(bundle.max()):
            fold[members] = (dealt + rng.permutation(count + 1)[bundle]) % parts
            dealt += count + 1
    needed = min(_FOLDS, math.ceil(_ENOUGH_ROWS * parts / len(rows)))
    return [held for part in range(needed) if len(held := rows[fold == part])]


def _bundles(keys: Ints) -> Ints:
    """Numbers from 0, in order of first appearance, that copies share."""
    seen: dict[int, int] = {}
    numbers: dict[tuple[int, int], int] = {}
    bundle = []
    for key in keys.tolist():
        seen[key] = seen.get(key, -1) + 1
        bundle.append(numbers.setdefault((key, seen[key] // _MOST_COPIES), len(numbers)))
    return np.array(bundle)
