"""The rows as points, in the space where policies compare them, and the greedy coverage of that space."""

import heapq
from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Array, Floats, Ints, Mask, in_blocks, squared_distances
from core.features.graph import Embedding
from core.seeds import stream

_DIMENSIONS = 50
# From this many dimensions on, a row's direction says more than its distance from the mean.
_HIGH_DIMENSIONAL = 20
_SAMPLE_ROWS = 10_000
_BLOCK_VALUES = 2**22
# The kernel is exp(-squared distance / (_WIDTH x the rows' total variance)).
_WIDTH = 1.0
_ROWS_PER_PICK = 60
_FEWEST_ROWS = 1000
_KERNEL_VALUES = 2**25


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
    # Unwhitened, the first components draw all centres to coarse differences, and similar classes merge.
    embedding = Embedding.fit(x, _DIMENSIONS, stream(0, "label space"), _HIGH_DIMENSIONAL, whitening=0.5)
    return in_blocks(lambda block: embedding.exact(block).astype(np.float32), x)


def nearest(points: Floats, others: Floats) -> tuple[Ints, Floats]:
    """For each point, the position of the nearest of `others` and the squared distance to it."""
    step = max(1, _BLOCK_VALUES // len(others))
    index = in_blocks(lambda block: squared_distances(block, others).argmin(1), points, step)
    return index, np.square(points - others[index]).sum(1)


def cover(space: Space, budget: int) -> Ints:
    """`budget` candidates in the order they are added. A large space is judged on a sample of its rows."""
    wanted = max(_FEWEST_ROWS, _ROWS_PER_PICK * budget)
    candidates = space.candidates[: max(2 * budget, min(wanted, int(_KERNEL_VALUES**0.5)))]
    open_rows = space.rows[~np.isin(space.rows, space.known)]
    rows = space.points[open_rows[: min(2 * wanted, _KERNEL_VALUES // len(candidates))]]
    # Centred, because float32 distances between close points far from the origin are all rounding.
    origin = rows.mean(0)
    rows -= origin
    width = _WIDTH * float(rows.var(0).sum()) or 1.0

    kernel = squared_distances(space.points[candidates] - origin, rows)
    kernel /= -width
    np.exp(kernel, out=kernel)
    best = np.zeros(len(rows), np.float32)
    if len(space.known):
        best = np.exp(nearest(rows, space.points[space.known] - origin)[1] / -width)
    return candidates[_greedy(kernel, best, budget)]


def _greedy(kernel: Floats, best: Floats, budget: int) -> list[int]:
    """Gains only fall, so a row that still leads after its own is brought up to date is the best one."""
    queue = [(-np.inf, row) for row in range(len(kernel))]
    chosen: list[int] = []
    while len(chosen) < budget:
        _, row = heapq.heappop(queue)
        entry = (-float(np.maximum(kernel[row] - best, 0).sum()), row)
        if queue and queue[0] < entry:
            heapq.heappush(queue, entry)
        else:
            chosen.append(row)
            best = np.maximum(best, kernel[row])
    return chosen
