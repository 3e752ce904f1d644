"""The proxy A-distance (Ben-David et al., 2007): how well a linear classifier tells two domains apart."""

from statistics import fmean

import numpy as np

from core.arrays import Array, Ints
from core.methods import TrainingSet
from core.methods.logistic import fit_logistic, predict_logistic
from core.seeds import stream

_FEWEST_ROWS, _ENOUGH_ROWS, _MOST_DRAWS = 10, 5000, 20


def sample(rows: Ints) -> Ints:
    """As many of `rows`, drawn at random, as a figure about their whole domain needs."""
    return np.sort(stream(0, "domain sample").permutation(rows)[:_ENOUGH_ROWS])


def proxy_a_distance(first: Array, second: Array) -> float | None:
    """2 (1 - 2 error), from 0 for alike domains to 2 for separable ones; None if one has too few rows.

    The error is that of a held-out fifth. It takes equally many rows of each domain, so that guessing gives 0 whatever
    their sizes. Small domains are drawn from several times.
    """
    size = min(len(first), len(second), _ENOUGH_ROWS)
    if size < _FEWEST_ROWS:
        return None
    random, errors = stream(0, "proxy distance"), []
    domain, train = np.repeat([0, 1], size), np.tile(np.arange(size) % 5 > 0, 2)
    for _ in range(min(_ENOUGH_ROWS // size, _MOST_DRAWS)):
        x = np.concatenate([rows[random.choice(len(rows), size, replace=False)] for rows in (first, second)])
        weights = fit_logistic(TrainingSet(x[train], domain[train], train[train], "columns"))
        errors.append(np.mean(predict_logistic(weights, x[~train]).argmax(1) != domain[~train]))
    return max(0.0, 2 * (1 - 2 * fmean(errors)))
