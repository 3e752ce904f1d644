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
    scaler = Scaler.fit(task.problem.x)
    return task.refitted(lambda rows: regress(task.problem, rows, scaler), evidence)


def evidence(weights: Weights, x: Array) -> Floats:
    return np.log(predict_logistic(weights, x) + _LEAST_PROBABILITY)
