"""Principal components that depend on the rows alone, in memory that does not grow with their number."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from core.arrays import Array, Floats, Weights, blocks
from core.features.scaling import flat

_BLOCK_VALUES = 2**20
# Past this width the covariance matrix costs more than power iteration on a sample of the rows.
_WIDEST_EXACT = 1024
_SAMPLE_ROWS = 5000
ROUNDING = 1e-6
"""A direction with less than this share of the first one's variance is float32 rounding."""


@dataclass(frozen=True)
class Projection:
    mean: Floats
    """[D]"""
    components: Floats
    """[d, D] orthonormal rows, by falling variance. Constant data gets a single row of zeros."""

    @classmethod
    def fit(cls, x: Array, dimensions: int) -> Self:
        """Keep `dimensions` directions of [N, ...], or as many as the rows span."""
        total = np.sum([block.sum(0, dtype=np.float64) for block in _blocks(x)], axis=0)
        mean = (total / len(x)).astype(np.float32)
        variances, axes = _exact(x, mean) if len(mean) <= _WIDEST_EXACT else _sampled(x, mean, dimensions)
        axes = axes[variances > ROUNDING * variances[0]][:dimensions]
        if not len(axes):
            return cls(mean, np.zeros_like(mean)[None])
        signs = np.sign(np.take_along_axis(axes, np.abs(axes).argmax(1)[:, None], 1))
        return cls(mean, np.ascontiguousarray(axes * signs, np.float32))

    @classmethod
    def of(cls, weights: Weights) -> Self:
        return cls(weights["mean"], weights["components"])

    def weights(self) -> Weights:
        return {"mean": self.mean, "components": self.components}

    def __call__(self, x: Array) -> Floats:
        """float32 [N, d]. Products are summed in float64, so that the batch does not show in the rounding."""
        axes = self.components.T.astype(np.float64)
        return np.concatenate([((block - self.mean) @ axes).astype(np.float32) for block in _blocks(x)])


def _blocks(x: Array) -> Iterator[Floats]:
    rows = max(256, _BLOCK_VALUES // int(np.prod(x.shape[1:])))
    return (flat(x[part]) for part in blocks(len(x), rows))


def _exact(x: Array, mean: Floats) -> tuple[Floats, Floats]:
    scatter = np.zeros((len(mean), len(mean)))
    for block in _blocks(x):
        centred = block - mean
        scatter += centred.T @ centred
    variances, axes = np.linalg.eigh(scatter)
    return variances[::-1], axes.T[::-1]


def _sampled(x: Array, mean: Floats, dimensions: int) -> tuple[Floats, Floats]:
    rows = np.sort(np.random.default_rng(0).permutation(len(x))[:_SAMPLE_ROWS])
    _, lengths, axes = randomized_svd(flat(x[rows]) - mean, dimensions, n_iter=4, random_state=0)
    return np.square(lengths), axes
