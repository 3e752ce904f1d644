"""RBF kernel ridge regression on one-hot labels. Past 2,000 labels, a sample of them are the landmarks."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from core.arrays import Array, Floats, Ints, Weights, blocks, in_blocks
from core.methods import TrainingSet
from core.methods.propagation.learner import FitRequest, FitResult
from core.methods.radial import RadialBasis

_LANDMARKS = 2000
_RIDGE = 0.1
# Turns a regression on 0 and 1 into something like log-odds.
_SHARPNESS = 5


def learn(request: FitRequest) -> FitResult:
    train_set = request.train_set
    basis = RadialBasis.fit(train_set.x, request.rng.permutation(train_set.labelled), _LANDMARKS, request.rng)
    gram, moment = _normal_equations(basis, train_set, train_set.labelled, request.progress)
    # Repeated landmarks make the system singular but for the second term.
    gram += _RIDGE * basis(basis.landmarks) + 1e-12 * np.trace(gram) * np.eye(len(gram))

    def solved(gram: Floats, moment: Floats) -> Weights:
        return basis.weights() | {"coefficients": _SHARPNESS * cho_solve(cho_factor(gram), moment)}

    held_out = []
    for fold in request.folds:
        own_gram, own_moment = _normal_equations(basis, train_set, fold, lambda _: request.progress(1))
        held_out.append(logits(solved(gram - own_gram, moment - own_moment), train_set.x[fold]))
    return FitResult(solved(gram, moment), held_out)


def logits(weights: Weights, x: Array) -> Floats:
    basis = RadialBasis.of(weights)
    return in_blocks(lambda block: basis(block) @ weights["coefficients"], x)


def _normal_equations(
    basis: RadialBasis, train_set: TrainingSet, rows: Ints, progress: Callable[[float], None]
) -> tuple[Floats, Floats]:
    size, one_hot = len(basis.landmarks), np.eye(train_set.classes)
    gram, moment = np.zeros((size, size)), np.zeros((size, train_set.classes))
    for part in blocks(len(rows)):
        progress(part.start / len(rows))
        block = rows[part]
        kernel = basis(train_set.x[block])
        gram += kernel.T @ kernel
        moment += kernel.T @ one_hot[train_set.y[block]]
    return gram, moment
