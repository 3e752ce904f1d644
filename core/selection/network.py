"""Park's centroid neural network: centres are added one at a time, and each stays its members' exact mean."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from core.arrays import Floats, Ints
from core.context import Context
from core.seeds import stream

Placement = Callable[[Floats, Floats], Floats]
"""A new centre's offset from the one it splits, given how far that one has moved and a tiny random step."""

_EPSILON = 1e-3
# The share of the distance moved. The paper gives no value.
_AHEAD = 0.1
# A row changes owner only for a gain above this share of the rows' variance, so rounding cannot cycle.
_TOLERANCE = 1e-10


@dataclass(frozen=True)
class CentroidNetwork:
    centres: Floats
    """[K, d]"""
    owners: Ints
    """[N] each row's centre: a nearest one, which is the mean of the rows it owns."""
    loser_updates: int
    error: float
    """Mean squared distance from a row to its centre."""


def grow(points: Floats, count: int, place: Placement, context: Context) -> CentroidNetwork:
    """Fit `count` centres to [N, d], or fewer if the distinct rows run out. Rows are presented in order."""
    random = stream(context.seed, "centroid network")
    neurons = _Neurons(points, count)
    while neurons.size < count:
        errors = np.bincount(neurons.owners, neurons.squared_distances())
        worst = int(errors.argmax())
        epsilon = random.normal(size=points.shape[1]) * _EPSILON * np.sqrt(errors[worst] / neurons.counts[worst])
        moved = neurons.centres[worst] - neurons.placed[worst]
        # The random step is the fallback for an offset that divides nothing.
        if not (neurons.split(worst, place(moved, epsilon)) or neurons.split(worst, epsilon)):
            break
        while neurons.present():
            context.monitor.progress(neurons.size / count)
    return CentroidNetwork(
        neurons.centres[: neurons.size] + neurons.origin,
        neurons.owners,
        neurons.loser_updates,
        float(neurons.squared_distances().mean()),
    )


class _Neurons:
    def __init__(self, points: Floats, capacity: int) -> None:
        self.origin = points.mean(0, dtype=np.float64)
        self.points = points - self.origin
        self.norms = np.square(self.points).sum(1)
        self.tolerance = _TOLERANCE * self.norms.mean()
        self.size, self.loser_updates = 1, 0
        self.owners = np.zeros(len(points), np.int64)
        self.counts = [len(points)]
        self.centres = np.zeros((capacity, points.shape[1]))
        self.placed = self.centres.copy()
        # Scores are x.w - |w|^2 / 2, highest for the nearest centre. Only centres that moved are rescored.
        self.halves = np.zeros(capacity)
        self.scores = np.zeros((capacity, len(points)))
        self.stale: set[int] = set()

    def squared_distances(self) -> Floats:
        """[N] from each row to its owner, between passes."""
        return np.maximum(self.norms - 2 * self._own_scores(), 0)

    def split(self, parent: int, offset: Floats) -> bool:
        """Place a centre at `offset` from `parent`, unless it would win none of the parent's rows or all."""
        members = np.flatnonzero(self.owners == parent)
        gains = (self.points[members] - self.centres[parent]) @ offset - offset @ offset / 2
        won = members[gains > self.tolerance * _EPSILON]
        if not 0 < len(won) < len(members):
            return False
        child = self.size
        self.placed[child] = self.centres[parent] + offset
        self.size += 1
        self.counts.append(0)
        # These are won at once: one by one, the centre would jump onto its first row, and in many
        # dimensions a single row attracts no other.
        self._move(self.points[won].sum(0), len(won), child, parent)
        self.owners[won] = child
        return True

    def present(self) -> bool:
        """One pass: scan for the rows that would move, then present those singly. False if none lost."""
        stale = sorted(self.stale)
        self.stale.clear()
        self.scores[stale] = self.centres[stale] @ self.points.T - self.halves[stale, None]
        suspects = np.flatnonzero(self.scores[: self.size].max(0) > self._own_scores() + self.tolerance)
        centres, halves = self.centres[: self.size], self.halves[: self.size]
        for row, loser in zip(suspects.tolist(), self.owners[suspects].tolist(), strict=True):
            point = self.points[row]
            scores = centres @ point - halves
            winner = int(scores.argmax())
            if scores[winner] > scores[loser] + self.tolerance and self.counts[loser] > 1:
                self._move(point, 1, winner, loser)
                self.owners[row] = winner
        return bool(self.stale)

    def _move(self, total: Floats, rows: int, winner: int, loser: int) -> None:
        """For one row x, the winner gets `w += (x - w) / (N + 1)`, the loser `w -= (x - w) / (N - 1)`."""
        for neuron, sign in (winner, 1), (loser, -1):
            self.counts[neuron] += sign * rows
            centre = self.centres[neuron]
            centre += (total - rows * centre) * (sign / self.counts[neuron])
            self.halves[neuron] = centre @ centre / 2
            self.stale.add(neuron)
        self.loser_updates += rows

    def _own_scores(self) -> Floats:
        return self.scores[self.owners, np.arange(len(self.owners))]


def centroid(points: Floats, count: int, context: Context) -> CentroidNetwork:
    """The plain network: a new centre starts a tiny random step from the one it splits."""
    return grow(points, count, lambda moved, epsilon: epsilon, context)


def vcnn(points: Floats, count: int, context: Context) -> CentroidNetwork:
    """VCNN (Han et al., 2013): a new centre starts ahead of the one it splits, on the line that one took."""
    return grow(points, count, lambda moved, epsilon: _AHEAD * moved, context)
