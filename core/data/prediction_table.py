"""Predictions and splits as the CSV files that users take away: a row for every item, in the dataset's order."""

import numpy as np
import polars as pl

from core.arrays import Ints
from core.data.csv_out import csv_bytes
from core.data.dataset import Dataset
from core.data.predictions import ROLES, Predictions


def predictions_csv(dataset: Dataset, predictions: Predictions) -> bytes:
    """The model's answer for each item, and its score for each class."""
    scores = predictions.scores.astype(float).round(6)
    columns = {
        "predicted": pl.Series(predictions.classes).gather(predictions.scores.argmax(1)),
        "confidence": scores.max(1),
        "role": pl.Series(ROLES).gather(predictions.roles),
    }
    per_class = {f"score_{name}": scores[:, index] for index, name in enumerate(predictions.classes)}
    return csv_bytes(pl.DataFrame(_items(dataset) | columns | per_class))


def split_csv(dataset: Dataset, predictions: Predictions) -> bytes:
    """What other code needs to train and test on the same rows as a run. What is not known is blank."""
    columns = {
        "cluster": _counts(predictions.clusters, len(dataset)),
        "side": pl.Series(np.where(predictions.roles == ROLES.index("test"), "test", "train")),
        "role": pl.Series(ROLES).gather(predictions.roles),
        "repeats": _counts(predictions.repeats, len(dataset)),
    }
    return csv_bytes(pl.DataFrame(_items(dataset) | columns))


def _items(dataset: Dataset) -> dict[str, pl.Series]:
    return {
        "id": pl.Series(dataset.ids.texts(), dtype=pl.String),
        "label": pl.Series(dataset.labels.names(np.arange(len(dataset))), dtype=pl.String),
    }


def _counts(values: Ints | None, rows: int) -> pl.Series:
    return pl.Series(np.full(rows, -1) if values is None else values).replace(-1, None)
