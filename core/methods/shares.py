"""How the pool's class shares differ from those of its labelled rows."""

from collections.abc import Callable

import numpy as np

from core.arrays import Array, Floats
from core.methods import Problem

_SAMPLE = 3000
_STEPS = 30
# Estimates of balanced data stray this far, in log ratio, from miscalibration alone.
_NOISE = 0.5


def picked_by_class(problem: Problem) -> bool:
    """Whether each class's labels are a fair sample of that class, in numbers that say nothing about its share.

    Rows that a policy chose are not: they are typical or doubtful by design. But as they were chosen by their features
    alone, a model that is fitted to them needs no correction.
    """
    counts = np.bincount(problem.y[problem.labelled])
    # Even counts betray labels picked by class, whatever they are presumed to be.
    return problem.stratified or bool(problem.sampled[problem.labelled].all() and np.ptp(counts) <= 1)


def labelled_at_random(problem: Problem) -> bool:
    """Whether the labelled rows' class shares are a fair sample of the pool's."""
    return bool(problem.sampled[problem.labelled].all()) and not picked_by_class(problem)


def pool_shares(problem: Problem, predict: Callable[[Array], Floats], rng: np.random.Generator) -> Floats:
    """[classes] how common each class is in the pool, by the labels and by a model that is fitted to them."""
    counts = np.bincount(problem.y[problem.labelled])
    if labelled_at_random(problem) or picked_by_class(problem):
        shares = counts * np.exp(share_shift(problem, predict, rng))
    else:
        shares = predict(_sample(problem, rng)).mean(0)
    return shares / shares.sum()


def _sample(problem: Problem, rng: np.random.Generator) -> Array:
    return problem.x[np.sort(rng.permutation(len(problem.x))[:_SAMPLE])]


def share_shift(problem: Problem, predict: Callable[[Array], Floats], rng: np.random.Generator) -> Floats:
    """[classes] log of share in the pool over share among labels that were picked by class; else 0.

    It is the EM estimate of prior shift, from the probabilities of a model fitted to the labels.
    """
    counts = np.bincount(problem.y[problem.labelled])
    if not picked_by_class(problem) or counts.sum() == len(problem.x):
        return np.zeros(problem.classes)
    probabilities = predict(_sample(problem, rng))
    # The fewer the labels, the less the model's probabilities can be believed.
    caution = 0.02 + 1 / (1 + counts.mean())
    shares, ratio = counts / counts.sum(), np.ones(problem.classes)
    for _ in range(_STEPS):
        adjusted = probabilities * ratio
        estimate = (adjusted / adjusted.sum(1, keepdims=True)).mean(0)
        ratio = caution + (1 - caution) * estimate / shares
    shift = np.log(ratio)
    return shift * (1 - _NOISE**2 / np.maximum(np.square(shift), _NOISE**2))
