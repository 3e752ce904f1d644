"""The space in which the graph measures distance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Array, Floats
from core.features.projection import Projection
from core.methods import Weights

_SAMPLE = 10_000
# With fewer components, a row's length is too much of what is known about it to throw away.
_FEWEST_FOR_DIRECTIONS = 8
# A typical point's length. Products of whole numbers stay exact in float32 up to four times this.
_RADIUS = 512


@dataclass(frozen=True)
class Embedding:
    projection: Projection
    scale: Floats
    """[d] a factor per component."""
    directional: bool
    """Whether all points get one length, as suits image features and embeddings."""

    @classmethod
    def fit(
        cls, x: Array, dimensions: int, rng: np.random.Generator, *, directional: bool, whitening: float = 0
    ) -> Self:
        """Each component is divided by its deviation to the power `whitening`."""
        sample = x[np.sort(rng.permutation(len(x))[:_SAMPLE])]
        projection = Projection.fit(sample, dimensions)
        spread = np.maximum(projection(sample).std(0, dtype=np.float64), 1e-12)
        scale = spread**-whitening
        directional = directional and len(scale) >= _FEWEST_FOR_DIRECTIONS
        return cls(projection, scale * _RADIUS / np.linalg.norm(scale * spread), directional)

    @classmethod
    def of(cls, weights: Weights) -> Self:
        return cls(Projection.of(weights), weights["scale"], bool(weights["directional"].item()))

    def weights(self) -> Weights:
        return self.projection.weights() | {"scale": self.scale, "directional": np.array([self.directional])}

    def __call__(self, x: Array) -> Floats:
        """float32 [N, d] whole numbers that fit int16."""
        points = self.projection(x) * self.scale
        if self.directional:
            points *= _RADIUS / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)
        limit = np.iinfo(np.int16).max
        return points.clip(-limit, limit, out=points).round().astype(np.float32)
