"""Approximate nearest neighbours by inverted lists: a query searches only the k-means cells closest to it.

Points have whole-number coordinates, so float32 distances between them are exact. The answer then depends
neither on the number of threads nor on which other queries share a batch.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from core.arrays import Floats, Ints

_EXACT_UP_TO = 6000
_PROBES = 8
_SAMPLE_PER_CELL = 40
_LLOYD_STEPS = 4
_BLOCK = 2048
_QUERIES = 65_536


@dataclass(frozen=True)
class Neighbours:
    rows: Ints
    """[N, k] positions among the indexed points, nearest first."""
    squared: Floats
    """[N, k] squared distances; infinite where the searched cells held fewer than k points."""


@dataclass(frozen=True)
class NeighbourIndex:
    points: Floats
    """float32 [N, D]."""
    centres: Floats
    """float32 [cells, D]."""
    cell: Ints
    """[N] each point's nearest centre."""

    @classmethod
    def build(cls, points: Floats, rng: np.random.Generator) -> Self:
        cells = 1 if len(points) <= _EXACT_UP_TO else math.isqrt(len(points))
        everything = torch.from_numpy(points)
        sample = everything[rng.permutation(len(points))[: cells * _SAMPLE_PER_CELL]]
        centres = sample[:cells]
        for _ in range(_LLOYD_STEPS):
            owner = _closest(sample, centres, 1).expand_as(sample)
            centres = centres.scatter_reduce(0, owner, sample, "mean", include_self=False).round()
        return cls(points, centres.numpy(), _closest(everything, centres, 1)[:, 0].numpy())

    def search(self, queries: Floats, k: int, progress: Callable[[float], None] = lambda _: None) -> Neighbours:
        """The k nearest points to each of float32 [Q, D]. An indexed point finds itself first."""
        near = Neighbours(np.zeros((len(queries), k), np.int64), np.full((len(queries), k), np.inf, np.float32))
        for start in range(0, len(queries), _QUERIES):
            progress(start / len(queries))
            part = queries[start : start + _QUERIES]
            query, row, gap = map(np.concatenate, zip(*self._candidates(torch.from_numpy(part), k), strict=True))
            squared = (gap + np.square(part).sum(1)[query]).clip(min=0)
            # Positive floats sort as their bits do, so one key orders by query and then by distance.
            order = np.argsort(query << 32 | squared.view(np.int32), kind="stable")
            counts = np.bincount(query)
            rank = np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts)
            kept = order[rank < k]
            place = start + query[kept], rank[rank < k]
            near.rows[place], near.squared[place] = row[kept], squared[kept]
        return near

    def _candidates(self, queries: Tensor, k: int) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Queries, points and their gaps, among which are each query's k nearest in the cells that it probes."""
        points, cells = torch.from_numpy(self.points), len(self.centres)
        probes = _closest(queries, torch.from_numpy(self.centres), min(_PROBES, cells)).numpy()
        members = _grouped(self.cell[:, None], cells)
        bound = np.full((len(queries), 1), np.inf, np.float32)
        # Every query's own cell comes first: what it finds there rules out most of the other cells' points.
        for own, probed in (True, probes[:, :1]), (False, probes[:, 1:]):
            for inside, visitors in zip(members, _grouped(probed, cells), strict=True):
                for block in visitors.split(_BLOCK):
                    gaps = _gaps(queries.index_select(0, block), points.index_select(0, inside)).numpy()
                    asking = block.numpy()
                    if own and len(inside) >= k:
                        bound[asking, 0] = np.partition(gaps, k - 1)[:, k - 1]
                    close = np.flatnonzero(gaps <= bound[asking])
                    query, point = np.divmod(close, max(len(inside), 1))
                    yield asking[query], inside.numpy()[point], gaps.ravel()[close]


def _gaps(queries: Tensor, points: Tensor) -> Tensor:
    """[Q, P] squared distances, less each query's squared length."""
    return torch.addmm(points.square().sum(1), queries, points.T, alpha=-2)


def _closest(queries: Tensor, centres: Tensor, count: int) -> Tensor:
    blocks = queries.split(_BLOCK)
    return torch.cat([_gaps(block, centres).topk(count, largest=False).indices for block in blocks])


def _grouped(cells_of: Ints, cells: int) -> tuple[Tensor, ...]:
    """For each cell, the rows of [N, P] that name it."""
    named = cells_of.ravel()
    rows = np.repeat(np.arange(len(cells_of)), cells_of.shape[1])[np.argsort(named, kind="stable")]
    return torch.from_numpy(rows).split(np.bincount(named, minlength=cells).tolist())
