"""How much each learner's evidence counts."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from core.arrays import Floats, Ints
from core.methods.propagation.learner import Lesson


@dataclass(frozen=True)
class Trust:
    """A normal prior on a learner's weight. It decides while the labels are too few to."""

    mean: float
    deviation: float


def fit_blend(lessons: list[Lesson], labels: list[Ints], trust: list[Trust]) -> Floats:
    """Positive weights w under which softmax(w . evidence) best predicts each fold's held-out `labels`."""
    mean, deviation = np.array([(each.mean, each.deviation) for each in trust]).T
    if not labels:
        return mean
    evidence = np.stack([np.concatenate(lesson.held_out) for lesson in lessons], axis=-1)
    truth = np.arange(len(evidence)), np.concatenate(labels)

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        log_p = log_softmax(evidence @ weights, axis=1)
        error = np.exp(log_p)
        error[truth] -= 1
        surprise = (weights - mean) / deviation
        loss = surprise @ surprise / 2 - log_p[truth].sum()
        return loss, np.tensordot(error, evidence, 2) + surprise / deviation

    # No weight falls to zero: a learner that is outvoted still decides where the others are silent.
    bounds = [(weight / 100, None) for weight in mean]
    return minimize(loss_and_gradient, mean, jac=True, method="L-BFGS-B", bounds=bounds).x
