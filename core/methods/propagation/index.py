"""Approximate nearest neighbours by inverted lists: a query searches only the k-means cells closest to it.

Points have whole-number coordinates, so float32 distances between them are exact. The answer then depends
neither on the number of threads nor on which other queries share a batch.
"""

import math
from collections.abc import Callable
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


@dataclass(frozen=True)
class Neighbours:
    rows: Ints
    """[N, k] positions among the indexed points, nearest first."""
    squared: Floats
    """[N, k] squared distances; infinite where the searched cells held fewer than k points."""


@dataclass(frozen=True)
class Index:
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
        points, asked, cells = torch.from_numpy(self.points), torch.from_numpy(queries), len(self.centres)
        probes = _closest(asked, torch.from_numpy(self.centres), min(_PROBES, cells)).numpy()
        members = _grouped(self.cell[:, None], cells)
        # Every query's own cell comes first: what it finds there rules out most of the other cells' points.
        visits = [*zip(members * 2, _grouped(probes[:, :1], cells) + _grouped(probes[:, 1:], cells), strict=True)]
        best = torch.full((len(asked), k), torch.inf)
        found = torch.zeros((len(asked), k), dtype=torch.int64)
        for done, (inside, visitors) in enumerate(visits):
            progress(done / len(visits))
            if len(inside) == 0:
                continue
            for block in visitors.split(_BLOCK):
                gaps = _gaps(asked.index_select(0, block), points.index_select(0, inside))
                gains = (gaps.amin(1) < best[block, -1]).nonzero()[:, 0]
                block = block[gains]
                best[block], place = torch.cat([best[block], gaps[gains]], 1).topk(k, largest=False)
                kept = found[block].gather(1, place.clamp(max=k - 1))
                found[block] = torch.where(place < k, kept, inside[(place - k).clamp(min=0)])
        return Neighbours(found.numpy(), (best + asked.square().sum(1, keepdim=True)).clamp(min=0).numpy())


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
