"""L2 logistic regression on standardised features: the labels-only baseline, and `supervised`'s default."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from core.arrays import Array, Floats, Ints, Weights, in_blocks
from core.features.scaling import Scaler
from core.methods import TrainingSet

# Past these, accuracy no longer moves.
_PLAIN_ITERATIONS = 200
_WHITENED_ITERATIONS = 60
_WIDEST_WHITENED = 2048
# A row's typical p (1 - p) near the optimum.
_CURVATURE = 0.02


def fit_logistic(train_set: TrainingSet) -> Weights:
    """The scaling comes from the whole pool, the fit from its labelled rows."""
    return regress(train_set, train_set.labelled, Scaler.fit(train_set.x))


def regress(train_set: TrainingSet, rows: Ints, scaler: Scaler) -> Weights:
    """Minimise the objective of scikit-learn's LogisticRegression(C=1) on `rows`, which hold every class."""
    x = in_blocks(lambda block: scaler(train_set.x[block]), rows)
    truth = train_set.y[rows], np.arange(len(rows))
    # Two classes are usually one weight vector. Here each holds half of it, which halves the penalty.
    ridge = 2 if train_set.classes == 2 else 1
    whiten, iterations = _whitening(x)
    bias_scale = (1 + _CURVATURE * len(x)) ** -0.5

    def unpacked(parameters: Floats) -> tuple[Floats, Floats]:
        table = parameters.reshape(train_set.classes, -1)
        return whiten(table[:, :-1]), bias_scale * table[:, -1]

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        weight, bias = unpacked(parameters)
        log_p = log_softmax(weight.astype(np.float32) @ x.T + bias[:, None], axis=0)
        # The floor keeps subnormal numbers, which are slow, out of the product.
        error = np.exp(log_p.clip(min=-40), dtype=np.float32)
        error[truth] -= 1
        gradient = np.column_stack([whiten(error @ x + ridge * weight), bias_scale * error.sum(1)])
        return ridge * np.vdot(weight, weight) / 2 - log_p[truth].sum(), gradient.ravel()

    start = np.zeros(train_set.classes * (x.shape[1] + 1))
    options = {"maxiter": iterations, "gtol": 1e-4 * len(x) * bias_scale, "ftol": 1e-7}
    fitted = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
    weight, bias = unpacked(fitted.x)
    return scaler.weights() | {"weight": weight, "bias": bias}


def _whitening(x: Floats) -> tuple[Callable[[Floats], Floats], int]:
    """A symmetric change of variables that evens out the curvature, where it pays; and the steps to allow."""
    if x.shape[1] > min(len(x), _WIDEST_WHITENED):
        return lambda weight: weight.copy(), _PLAIN_ITERATIONS
    values, vectors = np.linalg.eigh((x.T @ x).astype(float))
    matrix = vectors / np.sqrt(1 + _CURVATURE * values.clip(min=0)) @ vectors.T
    return lambda weight: weight @ matrix, _WHITENED_ITERATIONS


def predict_logistic(weights: Weights, x: Array) -> Floats:
    scaler = Scaler.of(weights)
    return softmax(in_blocks(lambda block: scaler(block) @ weights["weight"].T, x) + weights["bias"], axis=1)
