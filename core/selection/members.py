"""From centres to rows: how many each cluster gives, and which. Herding is the case of one cluster."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from core.arrays import Floats, Ints
from core.context import Context
from core.features.kmeans import fit_kmeans
from core.seeds import stream
from core.selection.space import Space, cover, nearest

MAX_CENTRES = 256

Clustering = Callable[[Floats, int, Context], Floats]
"""Fits at most that many centres, [K, d], to points [N, d]."""
# The sample that one kernel matrix holds has too few rows per pick for more.
_LARGEST_BUDGET = 1000


def representatives(clustering: Clustering, space: Space, budget: int, centres: int | None, context: Context) -> Ints:
    """`budget` candidates from `centres` clusters; by default there is one for each known and new row."""
    if centres and centres > MAX_CENTRES:
        context.monitor.note(f"At most {MAX_CENTRES} centres are fitted; the budget is spread over those.")
        centres = None
    sample = space.sample
    count = min(centres or budget + len(space.known), MAX_CENTRES, len(sample))
    owners, distances = nearest(space.points, clustering(sample, count, context).astype(np.float32))
    seats = _seats(space, owners, budget)

    chosen = np.empty(len(seats), np.int64)
    for cluster in np.unique(seats):
        context.monitor.progress(1)
        part, places = space.within(owners == cluster), np.flatnonzero(seats == cluster)
        if centres or len(places) + len(part.known) == 1:
            closest = np.argsort(distances[part.candidates], kind="stable")
            chosen[places] = part.candidates[closest[: len(places)]]
        else:
            # The several rows nearest one centre are near-copies of each other.
            chosen[places] = cover(part, len(places))
    # Size alone ranks badly: large clusters may lie side by side, or next to rows that have a label.
    first, rest = np.split(chosen, [count])
    return np.concatenate([cover(replace(space, candidates=first), budget - len(rest)), rest])


def _seats(space: Space, owners: Ints, budget: int) -> Ints:
    """The cluster of each pick: always the one with the fewest labels for its size, or else the larger.

    Every cluster without a label gets a seat, even where that makes more than `budget`.
    """
    sizes = np.bincount(owners)
    known, candidates = (np.bincount(owners[rows], minlength=len(sizes)) for rows in (space.known, space.candidates))
    cluster = np.repeat(np.arange(len(sizes)), candidates)
    labels = known[cluster] + np.arange(len(cluster)) - (candidates.cumsum() - candidates)[cluster]
    return cluster[np.lexsort((-sizes[cluster], labels / sizes[cluster]))[: max(budget, np.sum(labels == 0))]]


def kmeans_centres(points: Floats, count: int, context: Context) -> Floats:
    seed = int(stream(context.seed, "k-means labels").integers(2**31))
    return fit_kmeans(points, count, 1, seed).cluster_centers_


def herd(space: Space, budget: int, centres: int | None, context: Context) -> Ints:
    """A large budget is herded within k-means clusters."""
    if budget > _LARGEST_BUDGET:
        return representatives(kmeans_centres, space, budget, None, context)
    return cover(space, budget)
