"""The class prior p(y): how common each class is in the training pool."""

import numpy as np

from core.arrays import Floats
from core.methods import Problem


def estimate_shares(problem: Problem, seed: int) -> Floats:
    counts = np.bincount(problem.y[problem.sampled], minlength=problem.classes) + 1
    return counts / counts.sum()
