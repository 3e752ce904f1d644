"""The logistic baseline as a member of the blend."""

import numpy as np

from core.arrays import Array, Floats, Weights
from core.features.scaling import Scaler
from core.methods.logistic import predict_logistic, regress
from core.methods.propagation.learner import FitRequest, FitResult

# One wild value must not outvote every other learner.
_LEAST_PROBABILITY = 1e-4


def learn(request: FitRequest) -> FitResult:
    scaler = Scaler.fit(request.train_set.x)
    return request.refitted(lambda rows: regress(request.train_set, rows, scaler), logits)


def logits(weights: Weights, x: Array) -> Floats:
    return np.log(predict_logistic(weights, x) + _LEAST_PROBABILITY)
