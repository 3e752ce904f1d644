"""Greedy kernel coverage: add the row i with the largest `sum_j max(0, k(i, j) - best_j)`."""

import heapq

import numpy as np

from core.arrays import Floats, Ints
from core.selection.space import Space, nearest, squared_distances

# The kernel is exp(-squared distance / (_WIDTH x the rows' total variance)).
_WIDTH = 1.0
_ROWS_PER_PICK = 60
_FEWEST_ROWS = 1000
_KERNEL_VALUES = 2**25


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
