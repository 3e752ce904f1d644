"""Predictions as the CSV file that users take away."""

import numpy as np
import polars as pl

from core.data.csv_out import csv_bytes
from core.data.dataset import Dataset
from core.data.predictions import ROLES, Predictions


def predictions_csv(dataset: Dataset, predictions: Predictions) -> bytes:
    """A row for every item, in the dataset's order."""
    scores = predictions.scores.astype(float).round(6)
    columns = {
        "id": pl.Series(dataset.ids.texts(), dtype=pl.String),
        "label": pl.Series(dataset.labels.names(np.arange(len(dataset))), dtype=pl.String),
        "predicted": pl.Series(predictions.classes).gather(predictions.scores.argmax(1)),
        "confidence": scores.max(1),
        "role": pl.Series(ROLES).gather(predictions.roles),
    }
    per_class = {f"score_{name}": scores[:, index] for index, name in enumerate(predictions.classes)}
    return csv_bytes(pl.DataFrame(columns | per_class))
