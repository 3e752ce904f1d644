"""The space in which a neighbour graph measures distance, and label spreading over that graph."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from core.arrays import Array, Floats, Weights
from core.features.neighbours import Neighbours
from core.features.projection import Projection

_FITTING_ROWS = 10_000
FEWEST_FOR_DIRECTIONS = 8
# A typical point's length. Products of whole numbers stay exact in float32 up to four times this.
_RADIUS = 512
_SHARPNESS = 4
_TOLERANCE = 0.03
_MAX_STEPS = 500


@dataclass(frozen=True)
class Embedding:
    projection: Projection
    scale: Floats
    """[d] a factor per component."""
    directional: bool
    """Whether all points get one length, as suits image features and embeddings."""

    @classmethod
    def fit(
        cls, x: Array, dimensions: int, rng: np.random.Generator, directional_from: int | None, whitening: float = 0
    ) -> Self:
        """With `directional_from` components or more, each is divided by its deviation to the power `whitening`, and
        all points get one length. With fewer, a row's length is too much of what is known about it to throw away.
        """
        sample = x[np.sort(rng.permutation(len(x))[:_FITTING_ROWS])]
        projection = Projection.fit(sample, dimensions)
        spread = np.maximum(projection(sample).std(0, dtype=np.float64), 1e-12)
        directional = directional_from is not None and len(spread) >= directional_from
        scale = spread ** -(whitening * directional)
        return cls(projection, scale * _RADIUS / np.linalg.norm(scale * spread), directional)

    @classmethod
    def of(cls, weights: Weights) -> Self:
        return cls(Projection.of(weights), weights["scale"], bool(weights["directional"].item()))

    def weights(self) -> Weights:
        return self.projection.weights() | {"scale": self.scale, "directional": np.array([self.directional])}

    def exact(self, x: Array) -> Floats:
        """float64 [N, d]"""
        points = self.projection(x) * self.scale
        if self.directional:
            points *= _RADIUS / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)
        return points

    def __call__(self, x: Array) -> Floats:
        """float32 [N, d] whole numbers that fit int16."""
        points = self.exact(x)
        limit = np.iinfo(np.int16).max
        return points.clip(-limit, limit, out=points).round().astype(np.float32)


def reach(near: Neighbours) -> Floats:
    """[N] the distance to the last neighbour that was found, and at least one unit."""
    return np.sqrt(np.where(np.isfinite(near.squared), near.squared, 0).max(1, initial=1))


def affinity(near: Neighbours, their_reach: Floats) -> Floats:
    """[N, k] Gaussian weights whose width tunes itself to the density at both ends of an edge."""
    exponent = _SHARPNESS * near.squared / (reach(near)[:, None] * their_reach)
    # The cap keeps an outlier attached.
    return np.exp(-np.minimum(exponent, 20)) * np.isfinite(near.squared)


@dataclass(frozen=True)
class Graph:
    adjacency: Tensor
    """Sparse [N, N]: D^-1/2 W D^-1/2."""

    @classmethod
    def of(cls, near: Neighbours) -> Self:
        """From each point's neighbours among the same points, itself included."""
        nodes, k = near.rows.shape
        weight = affinity(near, reach(near)[near.rows]) * (near.rows != np.arange(nodes)[:, None])
        edges = csr_array((weight.ravel(), near.rows.ravel(), np.arange(nodes + 1) * k), (nodes, nodes))
        edges = edges + edges.T
        scale = np.maximum(edges.sum(1), 1e-12) ** -0.5
        values = edges.data * np.repeat(scale, np.diff(edges.indptr)) * scale[edges.indices]
        starts, ends = (torch.from_numpy(part).int() for part in (edges.indptr, edges.indices))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
            return cls(
                torch.sparse_csr_tensor(
                    starts, ends, torch.from_numpy(values).float(), (nodes, nodes), check_invariants=False
                )
            )

    def spread(self, seeds: Floats, alpha: float, progress: Callable[[float], None]) -> Floats:
        """Solve F = seeds + alpha S F for float32 [N, columns], by Chebyshev iteration.

        That takes the square root of the plain iteration's steps. It goes on while labels reach new nodes.
        """
        rate = alpha / (1 + math.sqrt(1 - alpha**2))
        enough = math.ceil(math.log(_TOLERANCE) / math.log(rate))
        source = torch.from_numpy(seeds)
        previous, current, target = torch.zeros_like(source), source.clone(), torch.empty_like(source)
        momentum, reached = 2.0, 0
        for step in range(1, _MAX_STEPS):
            progress(min(step / enough, 1))
            momentum = 1 / (1 - alpha**2 * momentum / 4)
            torch.addmm(source, self.adjacency, current, alpha=alpha, out=target)
            previous, current = current, previous.lerp_(target, momentum)
            if step >= enough and reached >= (reached := int((current.amax(1) > 0).sum())):
                break
        return current.clamp_(min=0).numpy()
