"""Copies among images or rows share a group, so that no split tests on a copy of a training item."""

from dataclasses import replace

import numpy as np

from core.arrays import Ints
from core.data.copies import joined_groups, original_items
from core.data.dataset import Dataset
from core.data.labels import UNLABELLED
from core.monitor import Monitor
from core.wording import counted, format_list, quoted


def with_copies_grouped(dataset: Dataset, monitor: Monitor, original: Ints | None = None) -> Dataset:
    """`original` [rows] is the row that each one copies, where that is known already."""
    y, in_test = dataset.labels.y, dataset.in_test
    first = original_items(dataset.inputs, y) if original is None else original
    copied = first != np.arange(len(dataset))

    def show(row: int) -> str:
        return " = ".join(map(quoted, dataset.ids.texts(np.array([first[row], row]))))

    for rows, text in (
        (
            copied,
            f"Found {counted(int(copied.sum()), 'exact duplicate')}. Such copies stay on the same side of a split "
            "as their original",
        ),
        ((y != y[first]) & (y != UNLABELLED) & (y[first] != UNLABELLED), "Some duplicates have different labels"),
        (
            in_test != in_test[first],
            "Some duplicates are in both the dataset's own training and test parts, which flatters the accuracy "
            "on that split",
        ),
    ):
        if rows.any():
            monitor.note(f"{text}: {format_list(np.flatnonzero(rows).tolist(), show=show)}.")
    return replace(dataset, groups=joined_groups(dataset.groups, first))
