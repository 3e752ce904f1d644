"""Standardising features, as linear models and distances need it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Array, Floats, Weights, blocks

_BLOCK = 4096


def flat(x: Array) -> Floats:
    """float32 [N, D]; pixels come out in [0, 1]."""
    rows = x.reshape(len(x), int(np.prod(x.shape[1:])))
    return np.divide(rows, 255, dtype=np.float32) if x.dtype == np.uint8 else np.asarray(rows, np.float32)


@dataclass(frozen=True)
class Scaler:
    mean: Floats
    scale: Floats

    @classmethod
    def fit(cls, x: Array) -> Self:
        """Zero mean and unit variance per feature. A nearly constant one is not blown up into noise."""
        parts = [x[part] for part in blocks(len(x), _BLOCK)]
        mean = np.sum([flat(block).sum(0, dtype=np.float64) for block in parts], axis=0) / len(x)
        variance = np.sum([np.square(flat(block) - mean).sum(0) for block in parts], axis=0) / len(x)
        floor = 0.1 * np.sqrt(variance.mean()) if x.dtype == np.uint8 else 1e-6
        scale = np.where(variance > 1e-12, np.maximum(np.sqrt(variance), floor), 1)
        return cls(mean.astype(np.float32), scale.astype(np.float32))

    @classmethod
    def of(cls, weights: Weights) -> Self:
        return cls(weights["mean"], weights["scale"])

    def weights(self) -> Weights:
        return {"mean": self.mean, "scale": self.scale}

    def __call__(self, x: Array) -> Floats:
        centred = flat(x) - self.mean
        centred /= self.scale
        return centred
