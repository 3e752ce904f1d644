"""The logistic baseline as a member of the blend."""

import numpy as np

from core.arrays import Array, Floats
from core.features.scaling import Scaler
from core.methods import Weights
from core.methods.logistic import predict_logistic, regress
from core.methods.propagation.learner import Lesson, Task

# One wild value must not outvote every other learner.
_LEAST_PROBABILITY = 1e-4


def learn(task: Task) -> Lesson:
    x, y, labelled = task.problem.x, task.problem.y, task.problem.labelled
    scaler, held_out = Scaler.fit(x), []
    for fold in task.folds:
        rows = np.setdiff1d(labelled, fold)
        held_out.append(evidence(regress(scaler, x[rows], y[rows]), x[fold]))
        task.progress(len(held_out) / (len(task.folds) + 1))
    return Lesson(regress(scaler, x[labelled], y[labelled]), held_out)


def evidence(weights: Weights, x: Array) -> Floats:
    return np.log(predict_logistic(weights, x) + _LEAST_PROBABILITY)
