"""Kernel ridge regression after scaling a table's columns by how much trees rely on them."""

from dataclasses import replace

import numpy as np

from core.arrays import Array, Floats, Ints
from core.methods import Weights
from core.methods.propagation import forest, kernel
from core.methods.propagation.learner import Lesson, Task

_MAX_ROWS = 20_000


def learn(task: Task) -> Lesson:
    """Relevance is judged anew without each fold, or noise columns that fit the fold would look useful."""
    return task.refitted(lambda rows: _fit(task, rows), evidence)


def evidence(weights: Weights, x: Array) -> Floats:
    return kernel.evidence(weights, x * weights["relevance"])


def _fit(task: Task, rows: Ints) -> Weights:
    problem, rows = task.problem, task.rng.permutation(rows)
    _, one_of_each_class = np.unique(problem.y[rows], return_index=True)
    rows = np.union1d(rows[:_MAX_ROWS], rows[one_of_each_class])
    x, y = problem.x[rows], problem.y[rows]
    relevance = forest.relevance(x, y, task.rng)
    scaled = replace(problem, x=x * relevance, y=y, sampled=problem.sampled[rows])
    lesson = kernel.learn(replace(task, problem=scaled, folds=[], progress=lambda _: None))
    return lesson.weights | {"relevance": relevance}
