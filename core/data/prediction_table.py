"""Predictions and splits as the CSV files that users take away: a row for every item, in the dataset's order."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from core.arrays import Ints
from core.data.csv_out import csv_blocks
from core.data.dataset import Dataset
from core.data.folder import take
from core.data.predictions import ROLES, Predictions


def predictions_csv(dataset: Dataset, predictions: Predictions) -> Iterator[bytes]:
    """The model's answer for each item, and its score for each class."""

    def table(rows: Ints) -> pl.DataFrame:
        exact = take(predictions.scores, rows)
        scores = exact.astype(float).round(6)
        columns = {
            "predicted": pl.Series(predictions.classes).gather(exact.argmax(1)),
            "confidence": scores.max(1),
            "role": pl.Series(ROLES).gather(predictions.roles[rows]),
        }
        per_class = {f"score_{name}": scores[:, index] for index, name in enumerate(predictions.classes)}
        return pl.DataFrame(_items(dataset, rows) | columns | per_class)

    return csv_blocks(np.arange(len(dataset)), table, len(predictions.classes))


def split_csv(dataset: Dataset, predictions: Predictions) -> Iterator[bytes]:
    """What other code needs to train and test on the same rows as a run. What is not known is blank."""

    def table(rows: Ints) -> pl.DataFrame:
        roles = predictions.roles[rows]
        columns = {
            "cluster": _counts(predictions.clusters, rows),
            "side": pl.Series(np.where(roles == ROLES.index("test"), "test", "train")),
            "role": pl.Series(ROLES).gather(roles),
            "repeats": _counts(predictions.repeats, rows),
        }
        return pl.DataFrame(_items(dataset, rows) | columns)

    return csv_blocks(np.arange(len(dataset)), table)


def _items(dataset: Dataset, rows: Ints) -> dict[str, pl.Series]:
    return {
        "id": pl.Series(dataset.ids.texts(rows), dtype=pl.String),
        "label": pl.Series(dataset.labels.names(rows), dtype=pl.String),
    }


def _counts(values: Ints | None, rows: Ints) -> pl.Series:
    return pl.Series(np.full(len(rows), -1) if values is None else values[rows]).replace(-1, None)
