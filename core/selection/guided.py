"""Policies that follow a trained model: the items it is least sure of, or those of a rare class."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Floats, Ints
from core.context import Context
from core.data.labels import match_classes
from core.errors import BadSpec
from core.selection.policies import Pool, choose
from core.wording import format_list

# The least sure items crowd at one boundary, so this many times the budget compete on diversity.
_SHORTLIST = 5


@dataclass(frozen=True)
class Beliefs:
    classes: tuple[str, ...]
    scores: Floats
    """[rows, classes] a model's scores for every row of the dataset."""
    exact: bool = False
    """Whether classes that differ only in spelling are distinct."""

    def margins(self) -> Floats:
        """[rows] the lead of the likeliest class over the next one."""
        top = np.partition(self.scores, -2, axis=1)
        return top[:, -1] - top[:, -2]

    def of_class(self, name: str) -> Floats:
        [index] = match_classes([name], self.classes, self.exact)
        if index is None:
            raise BadSpec(
                "rare_class",
                f"the run's model has no class '{name}'; name one it has ({format_list(self.classes, 20)}), "
                "or label an item of that class and train again",
            )
        return self.scores[:, index]


def lowest(values: Floats, rows: Ints, count: int) -> Ints:
    """The `count` of `rows` with the lowest values, in rising order. Ties keep the order of `rows`."""
    return rows[np.argsort(values[rows], kind="stable")[:count]]


def least_sure(pool: Pool, margins: Floats, budget: int, context: Context) -> Ints:
    """The candidates that best stand for those with the smallest `margins` [N]."""
    # In a small pool, a full shortlist would take in the rows that the model is sure of.
    size = max(budget, min(_SHORTLIST * budget, len(pool.candidates) // 4))
    shortlist = lowest(margins, pool.candidates, size)
    rows = np.concatenate([shortlist, pool.known])
    doubtful = Pool(lambda: pool.features()[rows], np.arange(size), np.arange(size, len(rows)))
    return rows[choose("herding", doubtful, budget, None, context)]
