"""The class prior p(y): how common each class is in the training pool."""

from dataclasses import replace

import numpy as np

from core.arrays import Array, Floats
from core.methods import Problem
from core.methods.logistic import fit_logistic, predict_logistic
from core.methods.shares import share_shift
from core.seeds import stream

_SCALING_ROWS = 2000


def estimate_shares(problem: Problem, seed: int) -> Floats:
    """The labelled rows' shares, corrected where a linear model finds clearly other ones in the pool."""
    generator = stream(seed, "class shares")

    def predict(x: Array) -> Floats:
        rows = np.union1d(problem.labelled, generator.permutation(len(problem.x))[:_SCALING_ROWS])
        sample = replace(problem, x=problem.x[rows], y=problem.y[rows], sampled=problem.sampled[rows])
        return predict_logistic(fit_logistic(sample), x)

    shares = np.bincount(problem.y[problem.labelled]) * np.exp(share_shift(problem, predict, generator))
    return shares / shares.sum()
