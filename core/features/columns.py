"""A table as numbers: standardised values, one-hot categories and flags for missing cells."""

import numpy as np

from core.arrays import Floats, Ints
from core.data.inputs import Column, Table
from core.errors import BadData
from core.specs.base import Record

# Rarer categories than these read like unseen ones: all zeros.
_MAX_CATEGORIES = 100


class ColumnCoding(Record):
    """How one column becomes features, as learnt from the training rows."""

    column: Column
    mean: float = 0
    scale: float = 1
    flags_missing: bool = False

    @property
    def width(self) -> int:
        return (len(self.column.categories) if self.column.kind == "category" else 1) + self.flags_missing


def fit_columns(table: Table, rows: Ints) -> list[ColumnCoding]:
    return [_fit(column, table.values[rows, index]) for index, column in enumerate(table.columns)]


def _fit(column: Column, values: Floats) -> ColumnCoding:
    present = values[~np.isnan(values)]
    flags_missing = len(present) < len(values)
    if column.kind == "category":
        codes, counts = np.unique(present.astype(int), return_counts=True)
        ranked = sorted(zip(-counts, (column.categories[code] for code in codes), strict=True))
        kept = Column(
            name=column.name, kind="category", categories=[name for _, name in ranked[:_MAX_CATEGORIES]]
        )
        return ColumnCoding(column=kept, flags_missing=flags_missing)
    if len(present) == 0 or present.min() == present.max():
        # Scale 0 silences a column that taught nothing, whatever it holds later.
        return ColumnCoding(column=column, scale=0, flags_missing=flags_missing)
    return ColumnCoding(
        column=column, mean=present.mean(), scale=1 / present.std(), flags_missing=flags_missing
    )


def encode_columns(codings: list[ColumnCoding], table: Table, rows: Ints) -> Floats:
    """float32 [rows, features]. Columns and categories are matched by name."""
    position = {column.name: index for index, column in enumerate(table.columns)}
    if absent := [coding.column.name for coding in codings if coding.column.name not in position]:
        raise BadData(f"The model needs columns that this data lacks: {', '.join(absent)}.")
    features = np.zeros((len(rows), sum(coding.width for coding in codings)), np.float32)
    start = 0
    for coding in codings:
        index = position[coding.column.name]
        values = table.values[rows, index]
        missing = np.isnan(values)
        if coding.column.kind == "category":
            slot = {name: start + offset for offset, name in enumerate(coding.column.categories)}
            slots = np.array([*(slot.get(name, -1) for name in table.columns[index].categories), -1])
            hot = slots[np.where(missing, -1, values).astype(int)]
            features[hot >= 0, hot[hot >= 0]] = 1
        else:
            features[:, start] = np.where(missing, 0, (values - coding.mean) * coding.scale)
        start += coding.width
        if coding.flags_missing:
            features[:, start - 1] = missing
    return features
