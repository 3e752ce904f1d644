"""The RBF kernel against a bounded set of landmark rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Array, Floats, Ints, Weights, squared_distances
from core.features.scaling import flat

_MAX_VALUES = 2**22
_FEWEST_LANDMARKS = 200
_WIDTH_SAMPLE = 2000


@dataclass(frozen=True)
class RadialBasis:
    landmarks: Floats
    """float32 [M, D]."""
    gamma: float

    @classmethod
    def fit(cls, x: Array, preferred: Ints, most: int, rng: np.random.Generator) -> Self:
        """Landmarks are the first `most` of the rows `preferred`; fewer, if rows are very wide.

        gamma is one over the total variance of `x`.
        """
        sample = flat(x[rng.permutation(len(x))[:_WIDTH_SAMPLE]])
        variance = float(sample.var(0, dtype=np.float64).sum())
        count = min(most, max(_FEWEST_LANDMARKS, _MAX_VALUES // sample.shape[1]))
        return cls(flat(x[preferred[:count]]), 1 / variance if variance > 1e-12 else 1)

    @classmethod
    def of(cls, weights: Weights) -> Self:
        return cls(weights["landmarks"], weights["gamma"].item())

    def weights(self) -> Weights:
        return {"landmarks": self.landmarks, "gamma": np.array([self.gamma])}

    def __call__(self, x: Array) -> Floats:
        """float64 [N, M]: exp(-gamma |x - landmark|^2)."""
        exponent = squared_distances(flat(x).astype(float), self.landmarks.astype(float))
        exponent *= -self.gamma
        # The floor keeps subnormal numbers, which are slow, out of later products.
        return np.exp(exponent.clip(-30, 0, out=exponent), out=exponent)
