"""Sindhwani and Keerthi's multi-switch TSVM: minimise over the weights and the unknown labels in turn."""

import math

import numpy as np

from core.arrays import Floats, Ints
from core.methods import Problem
from core.methods.tsvm.hinge import Hinge
from core.monitor import Monitor
from core.specs.methods.tsvm import TsvmSpec

_FIRST_WEIGHT = 1e-5
_GROWTH = 1.5
_MAX_SWITCHES = 4
# A level is settled when at most this share of the guessed signs still change.
_SETTLED = 2e-4
_FIRST_FITS = 10


def transduce(z: Floats, problem: Problem, spec: TsvmSpec, monitor: Monitor) -> Floats:
    """[classes, M] weights for float32 `z` [N, M]: the labelled rows in order, then unlabelled ones."""
    y = problem.y[problem.labelled]
    known, unknown = len(y), len(z) - len(y)
    signs = np.full((problem.classes, len(z)), -1, np.float32)
    signs[y, np.arange(known)] = 1
    known_gram, unknown_gram = ((part.T @ part).astype(float) for part in (z[:known], z[known:]))

    def objective(weight: float) -> Hinge:
        each = spec.c * weight * known / max(unknown, 1)
        hessian = np.eye(z.shape[1]) + spec.c * known_gram + each * unknown_gram
        return Hinge(z, np.repeat(np.array([spec.c, each], np.float32), [known, unknown]), np.linalg.inv(hessian))

    levels = _levels(spec.unlabelled_weight) if unknown else []
    rounds = _FIRST_FITS + len(levels)
    w, outputs, supervised = np.zeros((problem.classes, z.shape[1])), np.zeros_like(signs), objective(0)
    for fit in range(_FIRST_FITS):
        monitor.progress(fit / rounds)
        supervised.descend(signs, w, outputs)
    if not levels:
        return w

    guesses, scores = signs[:, known:], outputs[:, known:]
    # The labels' own shares are noisy if they are few, and meaningless if they were picked by class.
    positives = np.bincount(scores.argmax(0), minlength=problem.classes)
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
