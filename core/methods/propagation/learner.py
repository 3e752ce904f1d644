"""What each of the blended learners is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from core.arrays import Array, Floats, Ints
from core.methods import Problem, Weights
from core.specs.methods.propagation import PropagationSpec


@dataclass(frozen=True)
class Lesson:
    weights: Weights
    held_out: list[Floats]
    """For each fold, [rows, classes] evidence that was reached without that fold's labels."""


@dataclass(frozen=True)
class Task:
    problem: Problem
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
        labelled = self.problem.labelled
        return [*(np.setdiff1d(labelled, fold) for fold in self.folds), labelled]

    def refitted(self, fit: Callable[[Ints], Weights], evidence: Callable[[Weights, Array], Floats]) -> Lesson:
        """Cross-validate the plain way: one `fit` per training set."""
        fits: list[Weights] = []
        for rows in self.training_sets:
            self.progress(len(fits) / (len(self.folds) + 1))
            fits.append(fit(rows))
        final, x = fits.pop(), self.problem.x
        return Lesson(final, [evidence(each, x[fold]) for each, fold in zip(fits, self.folds, strict=True)])


class Learner(Protocol):
    def learn(self, task: Task) -> Lesson: ...

    def evidence(self, weights: Weights, x: Array) -> Floats:
        """[N, classes] on the scale of log-probabilities, up to a constant per row."""
