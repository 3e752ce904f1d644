"""Kernel ridge regression after scaling a table's columns by how much trees rely on them."""

from dataclasses import replace

import numpy as np

from core.arrays import Array, Floats, Ints, Weights
from core.methods.propagation import forest, kernel
from core.methods.propagation.learner import FitRequest, FitResult

_MAX_ROWS = 20_000


def learn(request: FitRequest) -> FitResult:
    """Relevance is judged anew without each fold, or noise columns that fit the fold would look useful."""
    return request.refitted(lambda rows: _fit(request, rows), logits)


def logits(weights: Weights, x: Array) -> Floats:
    return kernel.logits(weights, x * weights["relevance"])


def _fit(request: FitRequest, rows: Ints) -> Weights:
    train_set, rows = request.train_set, request.rng.permutation(rows)
    _, one_of_each_class = np.unique(train_set.y[rows], return_index=True)
    rows = np.union1d(rows[:_MAX_ROWS], rows[one_of_each_class])
    x, y = train_set.x[rows], train_set.y[rows]
    relevance = forest.relevance(x, y, request.rng)
    scaled = replace(train_set, x=x * relevance, y=y, sampled=train_set.sampled[rows])
    result = kernel.learn(replace(request, train_set=scaled, folds=[], progress=lambda _: None))
    return result.weights | {"relevance": relevance}
