"""Label policies by name. None of them sees a label."""

from collections.abc import Callable
from dataclasses import dataclass

from core.arrays import Array, Ints
from core.context import Context
from core.seeds import stream


@dataclass(frozen=True)
class Pool:
    """The rows that a policy may look at. `candidates` and `known` are disjoint positions among them."""

    features: Callable[[], Array]
    """Computes [N, ...] as `Encoder.encode` does; a policy that needs none does not pay for them."""
    candidates: Ints
    """Rows that may be chosen."""
    known: Ints
    """Rows that have a label already."""


def _random(pool: Pool, budget: int, centres: int | None, context: Context) -> Ints:
    return stream(context.seed, "random labels").permutation(pool.candidates)[:budget]


POLICIES: dict[str, Callable[[Pool, int, int | None, Context], Ints]] = {"random": _random}


def choose(policy: str, pool: Pool, budget: int, centres: int | None, context: Context) -> Ints:
    """Exactly `budget` distinct candidates, most useful first. There are at least that many."""
    return POLICIES[policy](pool, budget, centres, context)
