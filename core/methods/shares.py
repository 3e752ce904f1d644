"""How the pool's class shares differ from those of its labelled rows."""

from collections.abc import Callable

import numpy as np

from core.arrays import Array, Floats
from core.methods import Problem

_SAMPLE = 3000
_STEPS = 30
# Estimates of balanced data stray this far, in log ratio, from miscalibration alone.
_NOISE = 0.5


def labelled_at_random(problem: Problem) -> bool:
    """Whether the labelled rows' class shares are a fair sample of the pool's."""
    # Even counts betray labels picked by class, whatever they are presumed to be.
    return bool(problem.sampled[problem.labelled].all() and np.ptp(np.bincount(problem.y[problem.labelled])) > 1)


def share_shift(problem: Problem, predict: Callable[[Array], Floats], rng: np.random.Generator) -> Floats:
    """[classes] log of share in the pool over share among the labels; 0 where that is not clearly otherwise.

    It is the EM estimate of prior shift, from the probabilities of a model fitted to the labels.
    """
    counts = np.bincount(problem.y[problem.labelled])
    if labelled_at_random(problem) or counts.sum() == len(problem.x):
        return np.zeros(problem.classes)
    probabilities = predict(problem.x[np.sort(rng.permutation(len(problem.x))[:_SAMPLE])])
    # The fewer the labels, the less the model's probabilities can be believed.
    caution = 0.02 + 1 / (1 + counts.mean())
    shares, ratio = counts / counts.sum(), np.ones(problem.classes)
    for _ in range(_STEPS):
        adjusted = probabilities * ratio
        estimate = (adjusted / adjusted.sum(1, keepdims=True)).mean(0)
        ratio = caution + (1 - caution) * estimate / shares
    shift = np.log(ratio)
    return shift * (1 - _NOISE**2 / np.maximum(np.square(shift), _NOISE**2))
