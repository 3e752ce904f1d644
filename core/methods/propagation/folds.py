"""Which labelled rows are held out to judge the learners."""

import math

import numpy as np

from core.arrays import Ints
from core.methods import Problem

_FOLDS = 5
_ENOUGH_ROWS = 2000
# Copies of a row are held out together, or a learner that memorises would look perfect on a bootstrap
# sample. More copies than this are a common pattern, which new rows will repeat too.
_MOST_COPIES = 8


def hold_out(problem: Problem, rng: np.random.Generator) -> list[Ints]:
    """Up to five disjoint, stratified sets of rows. Each leaves every class a labelled row."""
    rows = problem.labelled
    keys = np.array([hash(problem.x[row].tobytes()) for row in rows])
    parts = max(_FOLDS, len(rows) // _ENOUGH_ROWS)
    fold, dealt = np.full(len(rows), -1), 0
    for label in range(problem.classes):
        members = np.flatnonzero(problem.y[rows] == label)
        bundle = _bundles(keys[members])
        if count := int(bundle.max()):
            fold[members] = (dealt + rng.permutation(count + 1)[bundle]) % parts
            dealt += count + 1
    needed = min(_FOLDS, math.ceil(_ENOUGH_ROWS * parts / len(rows)))
    return [held for part in range(needed) if len(held := rows[fold == part])]


def _bundles(keys: Ints) -> Ints:
    """Numbers from 0, in order of first appearance, that copies share."""
    seen: dict[int, int] = {}
    numbers: dict[tuple[int, int], int] = {}
    bundle = []
    for key in keys.tolist():
        seen[key] = seen.get(key, -1) + 1
        bundle.append(numbers.setdefault((key, seen[key] // _MOST_COPIES), len(numbers)))
    return np.array(bundle)
