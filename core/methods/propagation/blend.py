"""How much each learner's evidence counts."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from core.arrays import Floats, Ints


def fit_blend(evidence: Floats, y: Ints, expected: Floats, doubt: Floats) -> Floats:
    """[learners] weights w >= 0 under which softmax(w . evidence) best predicts the held-out labels `y`.

    `evidence` is [rows, classes, learners]. A normal prior, with mean `expected` and standard deviation
    `doubt`, decides while labels are too few to.
    """
    rows = np.arange(len(y))

    def loss(weights: np.ndarray) -> tuple[float, Floats]:
        log_p = log_softmax(evidence @ weights, axis=1)
        error = np.exp(log_p)
        error[rows, y] -= 1
        surprise = (weights - expected) / doubt
        value = surprise @ surprise / 2 - log_p[rows, y].sum()
        return value, np.tensordot(error, evidence, 2) + surprise / doubt

    # No weight falls to zero: a learner that is outvoted still decides where the others are silent.
    bounds = [(weight / 100, None) for weight in expected]
    return minimize(loss, expected, jac=True, method="L-BFGS-B", bounds=bounds).x
