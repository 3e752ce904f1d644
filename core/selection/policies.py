"""Label policies by name. None of them sees a label."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from core.arrays import Array, Ints
from core.context import Context
from core.data.copies import novel, originals
from core.seeds import stream
from core.selection.members import herd, kmeans_centres, representatives
from core.selection.network import centroid, vcnn
from core.selection.space import Space, embed


@dataclass(frozen=True)
class Pool:
    """The rows that a policy may look at. `candidates` and `known` are disjoint positions among them."""

    features: Callable[[], Array]
    """Computes [N, ...] as `Encoder.encode` does; a policy that needs none does not pay for them."""
    candidates: Ints
    """Rows that may be chosen."""
    known: Ints
    """Rows that have a label already."""


Policy = Callable[[Pool, int, int | None, Context], Ints]


def _random(pool: Pool, budget: int, centres: int | None, context: Context) -> Ints:
    return stream(context.seed, "random labels").permutation(pool.candidates)[:budget]


def _by_features(pick: Callable[[Space, int, int | None, Context], Ints]) -> Policy:
    """Let `pick` choose among distinct points. Copies fill what is left of the budget."""

    def policy(pool: Pool, budget: int, centres: int | None, context: Context) -> Ints:
        points = embed(pool.features())
        rows = stream(context.seed, "label order").permutation(len(points))
        candidates = rows[np.isin(rows, pool.candidates)]
        is_novel = novel(candidates, pool.known, originals(point.tobytes() for point in points))
        space = Space(points, rows, candidates[is_novel], pool.known)
        count = min(budget, len(space.candidates))
        picked = pick(space, count, centres, context) if count else space.candidates
        return np.concatenate([picked, candidates[~is_novel][: budget - count]])

    return policy


POLICIES: dict[str, Policy] = {
    "random": _random,
    "vcnn": _by_features(partial(representatives, lambda *given: vcnn(*given).centres)),
    "centroid": _by_features(partial(representatives, lambda *given: centroid(*given).centres)),
    "kmeans": _by_features(partial(representatives, kmeans_centres)),
    "herding": _by_features(herd),
}


def choose(policy: str, pool: Pool, budget: int, centres: int | None, context: Context) -> Ints:
    """Exactly `budget` distinct candidates, most useful first. There are at least that many."""
    return POLICIES[policy](pool, budget, centres, context)
