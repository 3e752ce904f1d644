"""The columns of a table that set each cluster apart from the rest of its class.

Columns compete by Cliff's delta: how much more often a row of the cluster lies above one of the others than below.
For a category, or for being blank, that is the difference of two shares, so all kinds of column have one scale.
"""

from math import ceil

import numpy as np
from scipy.stats import rankdata

from core.arrays import Floats, Ints, Mask
from core.data.cells import date_text
from core.data.inputs import Column, Table
from core.specs.diagnostics import ColumnContrast
from core.validation.clusters import Clusters

_MOST_COLUMNS, _LEAST_DELTA = 3, 0.3
_ROWS_TO_RANK, _CATEGORIES_TO_TRY = 2000, 100
# What a contrast is about, where it is not a category's code.
_BLANK, _MEDIAN = -1, -2


def contrasts(table: Table, clusters: Clusters) -> dict[int, list[ColumnContrast]]:
    found: dict[int, list[ColumnContrast]] = {}
    for label in np.flatnonzero(np.bincount(clusters.class_of) > 1):
        rows = np.flatnonzero(clusters.y == label)
        found |= _within_class(table, rows, clusters.of_row[rows])
    return found


def _within_class(table: Table, rows: Ints, of_row: Ints) -> dict[int, list[ColumnContrast]]:
    ids, firsts = np.unique(of_row, return_index=True)
    sample = np.union1d(firsts, np.arange(0, len(rows), ceil(len(rows) / _ROWS_TO_RANK)))
    values = np.asarray(table.values)
    deltas, subjects = _deltas(table.columns, values[rows[sample]], ids[:, None] == of_row[sample])

    def telling(cluster: int, delta: Floats, subject: Ints) -> list[ColumnContrast]:
        best = [index for index in np.argsort(-delta, kind="stable")[:_MOST_COLUMNS] if delta[index] >= _LEAST_DELTA]
        return [_contrast(table.columns[i], values[rows, i], of_row == cluster, subject[i]) for i in best]

    return {cluster: telling(cluster, deltas[at], subjects[at]) for at, cluster in enumerate(ids.tolist())}


def _deltas(columns: tuple[Column, ...], values: Floats, members: Mask) -> tuple[Floats, Ints]:
    """[clusters, columns] each: the size of the largest delta, and its subject. `members` is [clusters, rows]."""
    inside, outside = members.astype(float), (~members).astype(float)
    blank = np.isnan(values)
    present = (~blank).astype(float)

    def gap(marks: Floats | Mask, counted: Floats) -> Floats:
        """The cluster's mean mark less the others', over the `counted` cells; 0 if a side has none."""
        own, others = inside @ counted, outside @ counted
        return ((inside @ marks) / own.clip(1) - (outside @ marks) / others.clip(1)) * (own * others > 0)

    every_row = np.ones((len(values), 1))
    ranks = rankdata(np.where(blank, np.inf, values), axis=0) * present
    by_rank, by_blanks = 2 * np.abs(gap(ranks, present)) / present.sum(0).clip(1), np.abs(gap(blank, every_row))
    deltas, subjects = np.maximum(by_rank, by_blanks), np.where(by_blanks > by_rank, _BLANK, _MEDIAN)
    for index, column in enumerate(columns):
        if column.set_aside:
            deltas[:, index] = 0
        elif column.kind == "category":
            codes = np.nan_to_num(values[:, index], nan=_BLANK)
            distinct, counts = np.unique(codes, return_counts=True)
            common = distinct[np.argsort(-counts, kind="stable")[:_CATEGORIES_TO_TRY]]
            gaps = gap(codes[:, None] == common, every_row)
            # Of two categories with opposite gaps, name the one that the cluster has.
            deltas[:, index], subjects[:, index] = np.abs(gaps).max(1), common[np.abs(gaps + 1e-9).argmax(1)]
    return deltas, subjects


def _contrast(column: Column, cells: Floats, member: Mask, subject: int) -> ColumnContrast:
    sides = cells[member], cells[~member]
    if subject == _MEDIAN:
        # The lower median is a value that the table holds.
        own, others = (_text(column, np.nanquantile(side, 0.5, method="lower")) for side in sides)
        if own == others:  # As in a column of mostly zeros.
            own, others = (f"mean {_text(column, np.nanmean(side), digits=5)}" for side in sides)
    elif subject == _BLANK:
        own, others = (f"{np.isnan(side).mean():.0%} blank" for side in sides)
    else:
        own, others = (f"{(side == subject).mean():.0%} {column.categories[subject]}" for side in sides)
    return ColumnContrast(column=column.name, cluster=own, others=others)


def _text(column: Column, value: float | np.floating, digits: int = 7) -> str:
    return date_text(float(value)) if column.kind == "date" else f"{value:.{digits}g}"
