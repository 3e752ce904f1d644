"""Sindhwani and Keerthi's multi-switch TSVM: minimise over the weights and the unknown labels in turn."""

import math
from dataclasses import dataclass

import numpy as np

from core.arrays import Floats, Ints
from core.methods import TrainingSet
from core.methods.tsvm import TsvmSpec
from core.monitor import Monitor

_FIRST_WEIGHT = 1e-5
_GROWTH = 1.5
_MAX_SWITCHES = 4
# A level is settled when at most this share of the guessed signs still change.
_SETTLED = 2e-4
_FIRST_FITS = 10
_MAX_STEPS = 12
_LINE_STEPS = 2
_TOLERANCE = 1e-4
_TINY = 1e-30


@dataclass(frozen=True)
class Hinge:
    """|w|^2 / 2 + sum_i cost_i max(0, 1 - sign_i w . z_i)^2 / 2, for each class's w and signs."""

    z: Floats
    """float32 [N, M]."""
    cost: Floats
    """float32 [N]."""
    preconditioner: Floats
    """[M, M] the inverse of the Hessian with every row inside the margin, which all classes share."""

    def descend(self, signs: Floats, w: Floats, outputs: Floats) -> None:
        """Improve `w` [classes, M] in place, and with it `outputs` [classes, N], which is w z^T."""
        direction, old_gradient, old_decrement = np.zeros_like(w), np.zeros_like(w), np.ones(len(w))
        for _ in range(_MAX_STEPS):
            slack = 1 - signs * outputs
            pull = self.cost * np.maximum(slack, 0)
            gradient = w - (pull * signs) @ self.z
            steepest = gradient @ self.preconditioner
            decrement = np.vecdot(gradient, steepest)
            if decrement.sum() <= _TOLERANCE * (np.vdot(w, w) + np.vdot(pull, slack)):
                return
            polak_ribiere = np.vecdot(gradient - old_gradient, steepest) / (old_decrement + _TINY)
            direction = np.maximum(polak_ribiere, 0)[:, None] * direction - steepest
            old_gradient, old_decrement = gradient, decrement
            change = direction.astype(np.float32) @ self.z.T
            length = self._step_length(w, direction, slack, signs * change)[:, None]
            w += length * direction
            outputs += length.astype(np.float32) * change

    def _step_length(self, w: Floats, direction: Floats, slack: Floats, gain: Floats) -> Floats:
        """[classes] Newton steps along a line, on which the objective is piecewise quadratic."""
        length, weighted = np.zeros(len(w)), self.cost * gain
        along, squared = np.vecdot(w, direction), np.vecdot(direction, direction)
        for _ in range(_LINE_STEPS):
            left = slack - length[:, None].astype(np.float32) * gain
            inside = weighted * (left > 0)
            slope = along + length * squared - np.vecdot(inside, left)
            length -= slope / (squared + np.vecdot(inside, gain) + _TINY)
        return length


def transduce(z: Floats, train_set: TrainingSet, spec: TsvmSpec, monitor: Monitor) -> Floats:
    """[classes, M] weights for float32 `z` [N, M]: the labelled rows in order, then unlabelled ones."""
    y = train_set.y[train_set.labelled]
    known, unknown = len(y), len(z) - len(y)
    signs = np.full((train_set.classes, len(z)), -1, np.float32)
    signs[y, np.arange(known)] = 1
    known_gram, unknown_gram = ((part.T @ part).astype(float) for part in (z[:known], z[known:]))

    def objective(weight: float) -> Hinge:
        each = spec.c * weight * known / max(unknown, 1)
        hessian = np.eye(z.shape[1]) + spec.c * known_gram + each * unknown_gram
        return Hinge(z, np.repeat(np.array([spec.c, each], np.float32), [known, unknown]), np.linalg.inv(hessian))

    levels = _levels(spec.unlabelled_weight) if unknown else []
    rounds = _FIRST_FITS + len(levels)
    w, outputs, supervised = np.zeros((train_set.classes, z.shape[1])), np.zeros_like(signs), objective(0)
    for fit in range(_FIRST_FITS):
        monitor.progress(fit / rounds)
        supervised.descend(signs, w, outputs)
    if not levels:
        return w

    guesses, scores = signs[:, known:], outputs[:, known:]
    # The labels' own shares are noisy if they are few, and meaningless if they were picked by class.
    positives = np.bincount(scores.argmax(0), minlength=train_set.classes)
    _switch(guesses, scores, positives)
    for level, weight in enumerate(levels, _FIRST_FITS):
        hinge = objective(weight)
        for _ in range(_MAX_SWITCHES):
            monitor.progress(level / rounds)
            hinge.descend(signs, w, outputs)
            if _switch(guesses, scores, positives) <= _SETTLED * guesses.size:
                break
    return w


def _levels(final: float) -> list[float]:
    if final == 0:
        return []
    below = math.ceil(math.log(final / _FIRST_WEIGHT, _GROWTH))
    return [*(_FIRST_WEIGHT * _GROWTH**level for level in range(below)), final]


def _switch(guesses: Floats, scores: Floats, positives: Ints) -> int:
    """Swap every opposite pair that lowers the objective, which leaves the top scores positive.

    Returns how many of the [classes, rows] guesses changed.
    """
    before = guesses.copy()
    guesses[:] = -1
    for guess, score, count in zip(guesses, scores, positives, strict=True):
        guess[np.argpartition(-score, count - 1)[:count]] = 1
    return int(np.count_nonzero(guesses != before))
