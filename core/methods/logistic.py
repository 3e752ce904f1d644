"""L2 logistic regression on standardised features: the labels-only baseline, and `supervised`'s default."""

import warnings

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from core.arrays import Array, Floats, Ints
from core.features.scaling import Scaler
from core.methods import Problem, Weights
from core.methods.blocks import in_blocks

_MAX_ITERATIONS = 200


def fit_logistic(problem: Problem) -> Weights:
    """The scaling comes from the whole pool, the fit from its labelled rows."""
    rows = problem.labelled
    return regress(Scaler.fit(problem.x), problem.x[rows], problem.y[rows])


def regress(scaler: Scaler, x: Array, y: Ints) -> Weights:
    """Fit with C = 1. Every class occurs in `y`."""
    with warnings.catch_warnings():
        # Past this many iterations accuracy no longer moves; and few labels look like regression to sklearn.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        fitted = LogisticRegression(max_iter=_MAX_ITERATIONS).fit(scaler(x), y)
    weight, bias = fitted.coef_, fitted.intercept_
    if len(fitted.classes_) == 2:
        weight, bias = np.vstack([np.zeros_like(weight), weight]), np.append(0, bias)
    return {
        "mean": scaler.mean,
        "scale": scaler.scale,
        "weight": weight.astype(float),
        "bias": bias.astype(float),
    }


def predict_logistic(weights: Weights, x: Array) -> Floats:
    scaler = Scaler(weights["mean"], weights["scale"])
    return softmax(in_blocks(lambda block: scaler(block) @ weights["weight"].T, x) + weights["bias"], axis=1)
