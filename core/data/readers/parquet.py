"""Parquet files. Their values pass through text, so a table reads the same as it does from CSV."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from core.data.readers.damage import damage_refused
from core.data.readers.sheet import Sheet, check_size, column_names
from core.errors import BadData, some
from core.monitor import Monitor

_refused = partial(damage_refused, "The Parquet file", pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def read_parquet(path: Path, monitor: Monitor) -> Sheet:
    with _refused():
        frame = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        schema = frame.collect_schema()
        rows = frame.select(pl.len()).collect().item()
    check_size(rows, len(schema))
    plain = [index for index, dtype in enumerate(schema.dtypes()) if not (dtype.is_nested() or dtype == pl.Binary)]
    if not rows or not plain:
        raise BadData("The Parquet file has no rows, or no column of numbers, text or dates. Save it with some.")
    names = column_names(schema.names(), monitor)
    if skipped := [names[index] for index in sorted(set(range(len(names))).difference(plain))]:
        monitor.note(f"Skipped, as they hold lists, records or bytes: {some(skipped)}.")

    def read(positions: Sequence[int], rows: int) -> list[pl.Series]:
        with _refused():
            columns = frame.select(pl.nth([plain[index] for index in positions])).head(rows).collect()
            return [_as_text(column.alias("cells")) for column in columns]

    return Sheet([names[index] for index in plain], np.arange(1, rows + 1), read)


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        # Whole-number labels and ids turn into floats in pandas as soon as one is missing.
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True).cast(pl.String)
    return column.cast(pl.String).str.replace_all("\0", "\ufffd", literal=True)
