"""Kernel herding: each row is the one that adds most to how well all rows are covered."""

from core.arrays import Ints
from core.context import Context
from core.selection import kmeans
from core.selection.cover import cover
from core.selection.members import representatives
from core.selection.space import Space

# The sample that one kernel matrix holds has too few rows per pick for more.
_LARGEST_BUDGET = 1000


def herd(space: Space, budget: int, centres: int | None, context: Context) -> Ints:
    """A large budget is herded within k-means clusters."""
    if budget > _LARGEST_BUDGET:
        return representatives(kmeans.centres, space, budget, None, context)
    return cover(space, budget)
