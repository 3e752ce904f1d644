"""How the pool's class shares differ from those of its labelled rows."""

from collections.abc import Callable

import numpy as np

from core.arrays import Array, Floats
from core.methods import TrainingSet

_SAMPLE = 3000
_STEPS = 30
# Estimates of balanced data stray this far, in log ratio, from miscalibration alone.
_NOISE = 0.5
_ROUGHLY_EVEN = 1.3


def picked_by_class(train_set: TrainingSet) -> bool:
    """Whether each class's labels are a fair sample of that class, in numbers that say nothing about its share.

    Rows that a policy chose are not: they are typical or doubtful by design. But as they were chosen by their features
    alone, a model that is fitted to them needs no correction.
    """
    counts = np.bincount(train_set.y[train_set.labelled])
    # Roughly even counts suggest it. If they come from a fair sample of even classes, the correction finds nothing.
    even = counts.max() <= _ROUGHLY_EVEN * counts.min() + 1
    return train_set.stratified or bool(even and train_set.sampled[train_set.labelled].all())


def labelled_at_random(train_set: TrainingSet) -> bool:
    """Whether the labelled rows' class shares are a fair sample of the pool's."""
    return bool(train_set.sampled[train_set.labelled].all()) and not picked_by_class(train_set)


def pool_shares(train_set: TrainingSet, predict: Callable[[Array], Floats], rng: np.random.Generator) -> Floats:
    """[classes] how common each class is in the pool, by the labels and by a model that is fitted to them."""
    counts = np.bincount(train_set.y[train_set.labelled])
    if labelled_at_random(train_set) or picked_by_class(train_set):
        shares = counts * np.exp(share_shift(train_set, predict, rng))
    else:
        shares = predict(_sample(train_set, rng)).mean(0)
    return shares / shares.sum()


def _sample(train_set: TrainingSet, rng: np.random.Generator) -> Array:
    return train_set.x[np.sort(rng.permutation(len(train_set.x))[:_SAMPLE])]


def share_shift(train_set: TrainingSet, predict: Callable[[Array], Floats], rng: np.random.Generator) -> Floats:
    """[classes] log of share in the pool over share among labels that were picked by class; else 0.

    It is the EM estimate of prior shift, from the probabilities of a model fitted to the labels.
    """
    counts = np.bincount(train_set.y[train_set.labelled])
    if not picked_by_class(train_set) or counts.sum() == len(train_set.x):
        return np.zeros(train_set.classes)
    probabilities = predict(_sample(train_set, rng))
    # The fewer the labels, the less the model's probabilities can be believed.
    caution = 0.02 + 1 / (1 + counts.mean())
    shares, ratio = counts / counts.sum(), np.ones(train_set.classes)
    for _ in range(_STEPS):
        adjusted = probabilities * ratio
        estimate = (adjusted / adjusted.sum(1, keepdims=True)).mean(0)
        ratio = caution + (1 - caution) * estimate / shares
    shift = np.log(ratio)
    return shift * (1 - _NOISE**2 / np.maximum(np.square(shift), _NOISE**2))
