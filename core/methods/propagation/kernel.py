"""RBF kernel ridge regression on one-hot labels. Past 2,000 labels, a sample of them are the landmarks."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from core.arrays import Array, Floats, Ints
from core.methods import Problem, Weights
from core.methods.blocks import in_blocks
from core.methods.propagation.learner import Lesson, Task
from core.methods.radial import RadialBasis

_LANDMARKS = 2000
_RIDGE = 0.1
# Turns a regression on 0 and 1 into something like log-odds.
_SHARPNESS = 5
_BLOCK = 2048


def learn(task: Task) -> Lesson:
    problem = task.problem
    basis = RadialBasis.fit(problem.x, task.rng.permutation(problem.labelled), _LANDMARKS, task.rng)
    gram, moment = _normal_equations(basis, problem, problem.labelled, task.progress)
    # Repeated landmarks make the system singular but for the second term.
    gram += _RIDGE * basis(basis.landmarks) + 1e-12 * np.trace(gram) * np.eye(len(gram))

    def solved(gram: Floats, moment: Floats) -> Weights:
        return basis.weights() | {"coefficients": _SHARPNESS * cho_solve(cho_factor(gram), moment)}

    held_out = []
    for fold in task.folds:
        own_gram, own_moment = _normal_equations(basis, problem, fold, lambda _: task.progress(1))
        held_out.append(evidence(solved(gram - own_gram, moment - own_moment), problem.x[fold]))
    return Lesson(solved(gram, moment), held_out)


def evidence(weights: Weights, x: Array) -> Floats:
    basis = RadialBasis.of(weights)
    return in_blocks(lambda block: basis(block) @ weights["coefficients"], x)


def _normal_equations(
    basis: RadialBasis, problem: Problem, rows: Ints, progress: Callable[[float], None]
) -> tuple[Floats, Floats]:
    size, one_hot = len(basis.landmarks), np.eye(problem.classes)
    gram, moment = np.zeros((size, size)), np.zeros((size, problem.classes))
    for start in range(0, len(rows), _BLOCK):
        progress(start / len(rows))
        block = rows[start : start + _BLOCK]
        kernel = basis(problem.x[block])
        gram += kernel.T @ kernel
        moment += kernel.T @ one_hot[problem.y[block]]
    return gram, moment
