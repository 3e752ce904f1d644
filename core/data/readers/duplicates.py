"""Exact copies among images. They share a group, so that no split tests on a copy of a training image."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from core.arrays import Ints
from core.data.dataset import Dataset
from core.data.labels import UNLABELLED
from core.data.quoting import counted, quoted
from core.errors import some
from core.monitor import Monitor


def with_copies_grouped(dataset: Dataset, original: Ints, monitor: Monitor) -> Dataset:
    """`original` [rows] is the first row with the same pixels. Each of `dataset.groups` must be a row in that group."""
    rows = np.arange(len(dataset))
    copies = np.flatnonzero(original != rows)
    if len(copies) == 0:
        return dataset
    _report(dataset, [(int(original[row]), int(row)) for row in copies], monitor)
    links = (np.tile(rows, 2), np.concatenate([original, dataset.groups]))
    graph = coo_array((np.ones(2 * len(rows), bool), links), shape=(len(rows), len(rows)))
    return replace(dataset, groups=connected_components(graph, directed=False)[1].astype(np.int64))


def _report(dataset: Dataset, pairs: list[tuple[int, int]], monitor: Monitor) -> None:
    def show(pair: tuple[int, int]) -> str:
        return " = ".join(map(quoted, dataset.ids.texts(np.array(pair))))

    y, in_test = dataset.labels.y, dataset.in_test
    monitor.note(
        f"Found {counted(len(pairs), 'exact duplicate')}, which will stay on the same side of a split as the "
        f"original: {some(pairs, show=show)}."
    )
    if clashes := [(a, b) for a, b in pairs if y[a] != y[b] and UNLABELLED not in (y[a], y[b])]:
        monitor.note(f"Some duplicates have different labels: {some(clashes, show=show)}.")
    if leaks := [(a, b) for a, b in pairs if in_test[a] != in_test[b]]:
        monitor.note(
            "Some duplicates are in both the dataset's own training and test parts, which flatters the accuracy "
            f"on that split: {some(leaks, show=show)}."
        )
