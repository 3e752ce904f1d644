"""The rows as points, in the space where policies compare them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Array, Floats, Ints, Mask
from core.features.projection import Projection

_DIMENSIONS = 50
# From this many dimensions on, a row's direction says more than its distance from the mean.
_HIGH_DIMENSIONAL = 20
_SAMPLE_ROWS = 10_000
_BLOCK_VALUES = 2**22


@dataclass(frozen=True)
class Space:
    points: Floats
    """float32 [N, d]"""
    rows: Ints
    """All rows of this space, in random order."""
    candidates: Ints
    """Rows that may be chosen, in random order. None copies another, or a known row."""
    known: Ints
    """Rows that have a label already."""

    @property
    def sample(self) -> Floats:
        """Enough points to place centres on."""
        return self.points[self.rows[:_SAMPLE_ROWS]]

    def within(self, inside: Mask) -> Self:
        """The part of this space whose rows are marked in [N]."""
        return type(self)(self.points, *(part[inside[part]] for part in (self.rows, self.candidates, self.known)))


def embed(x: Array) -> Floats:
    """[N, ...] features to float32 [N, d]: principal components, half whitened and of unit length if many."""
    points = Projection.fit(x, _DIMENSIONS)(x)
    if points.shape[1] >= _HIGH_DIMENSIONAL:
        # Unwhitened, the first components draw all centres to coarse differences, and similar classes merge.
        points /= np.sqrt(points.std(0))
        lengths = np.linalg.norm(points, axis=1, keepdims=True)
        points /= np.where(lengths > 0, lengths, 1)
    return points


def squared_distances(points: Floats, others: Floats) -> Floats:
    """[points, others]"""
    squared = points @ (-2 * others.T)
    squared += np.square(points).sum(1, keepdims=True)
    squared += np.square(others).sum(1)
    return np.maximum(squared, 0, out=squared)


def nearest(points: Floats, others: Floats) -> tuple[Ints, Floats]:
    """For each point, the position of the nearest of `others` and the squared distance to it."""
    step = max(1, _BLOCK_VALUES // len(others))
    blocks = (points[start : start + step] for start in range(0, len(points), step))
    index = np.concatenate([squared_distances(block, others).argmin(1) for block in blocks])
    return index, np.square(points - others[index]).sum(1)
