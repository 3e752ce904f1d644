"""Data frames on their way to the server, as Parquet, and back, as CSV. pandas is optional, and needs no pyarrow."""

import csv
import io
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import polars as pl

from fewlabel.errors import Invalid
from fewlabel.formulas import restored

Options = dict[str, Any]
Library = Literal["pandas", "polars"]

LABEL_NAMES = ("label", "class", "target")
ID_NAMES = ("id",)

_ROLES = ("label_column", "id_column", "group_column")
# The server's other columns hold text, or a score.
_TYPES = {"confidence": pl.Float64, "unfamiliar": pl.Float64, "cluster": pl.Int64, "repeats": pl.Int64}
_FLAGS = ("audit", "chosen")


@dataclass(frozen=True)
class Origin:
    """What the server does not keep of an uploaded frame, and what comes back should have."""

    library: Library | None = None
    index: Any = None
    id_type: pl.DataType | None = None
    label_type: pl.DataType | None = None


def write(frame: Any, file: Path, options: Options, use_index: bool = True) -> tuple[Options, Origin]:
    """Save a frame for an upload. Gives the reading options that go with the file."""
    pandas, index, categorical = sys.modules.get("pandas"), None, []
    if pandas and isinstance(frame, pandas.DataFrame):
        index, options = frame.index, _by_name(list(frame.columns), options)
        frame = _with_index(frame, options) if use_index else frame
        columns = [_from_pandas(column).alias(str(name)) for name, column in frame.items()]
        categorical = [each for each, dtype in zip(columns, frame.dtypes, strict=True) if dtype.name == "category"]
    elif isinstance(frame, pl.DataFrame | pl.LazyFrame):
        columns = [_storable(column) for column in frame.lazy().collect()]
        options = _by_name([column.name for column in columns], options)
    else:
        raise Invalid(f"Give a path, or a pandas or polars DataFrame, not a {type(frame).__name__}.")
    if twice := [name for name, count in Counter(column.name for column in columns).items() if count > 1]:
        raise Invalid(f"The frame has several columns named {twice[0]!r}. Rename or drop one.")
    table = pl.DataFrame(columns)
    if table.is_empty():
        raise Invalid("The frame has no rows, or no columns.")
    table.with_columns(map(_as_categories, categorical)).write_parquet(file, compression="lz4", statistics=False)

    label_type = _type_of(table, options.get("label_column"), LABEL_NAMES)
    id_type = _type_of(table, options.get("id_column"), ID_NAMES) or pl.Int64()
    if not (label_type and label_type.is_numeric()):
        # A frame has nulls for "no label", so NA and None are classes. Naming one mark tells the server that.
        options = {"unlabelled": "nan"} | options
    return options, Origin("polars" if index is None else "pandas", index, id_type, label_type)


def _by_name(columns: list[Any], options: Options) -> Options:
    """A position from the end, such as -1, must not count a column that is added here."""
    from_end = {str(-position): name for position, name in enumerate(reversed(columns), 1)}
    names = from_end | {str(name): name for name in columns}
    named = {option: names.get(str(options[option]), options[option]) for option in _ROLES if option in options}
    ignored = options.get("ignore_columns", ())
    if not isinstance(ignored, str) or ignored in names:
        ignored = [names.get(str(name), name) for name in ([ignored] if isinstance(ignored, str) else ignored)]
    return options | named | {"ignore_columns": ignored}


def _type_of(table: pl.DataFrame, given: object, usual: tuple[str, ...]) -> pl.DataType | None:
    types = {name.casefold(): dtype for name, dtype in table.schema.items()}
    if given is not None:
        return table.schema.get(str(given)) or types.get(str(given).casefold(), pl.String())
    return next((types[name] for name in usual if name in types), None)


def _with_index(frame: Any, options: Options) -> Any:
    """A pandas index is no feature. It gives the ids where no column does, and an option may name its levels."""
    named = [options.get(option) for option in _ROLES]
    index, columns = frame.index, {str(name).casefold() for name in frame.columns}
    levels = [name for name in index.names if name is not None and name in named and name not in frame.columns]
    frame = frame.assign(**{str(name): index.get_level_values(name) for name in levels})
    has_ids = levels or options.get("id_column") is not None or columns & set(ID_NAMES)
    if has_ids or index.nlevels > 1 or not index.is_unique or index.hasnans:
        return frame
    # The server numbers the rows from 0 by itself.
    return frame if index.equals(frame.reset_index(drop=True).index) else frame.assign(id=index)


def _from_pandas(column: Any) -> pl.Series:
    import numpy as np

    if column.dtype.name == "category":
        names = _from_pandas(column.cat.categories.to_series())
        return names.gather(pl.Series(column.cat.codes.to_numpy()).cast(pl.Int64).replace(-1, None))
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_localize(None)
    if isinstance(column.dtype, np.dtype) and (kind := column.dtype.kind) in "biufmM":
        return pl.Series(column.to_numpy(f"{kind}8[us]" if kind in "mM" else None), nan_to_null=True)
    cells = column.astype(object).where(column.notna(), None).tolist()
    # Among values of several types, polars would convert the others to that of the first.
    if len(set(map(type, cells)) - {type(None)}) == 1:
        with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            return _storable(pl.Series(cells))
    return _as_text("", cells)


def _as_categories(values: pl.Series) -> pl.Series:
    # Whole numbers turn into floats in pandas as soon as one is missing.
    texts = values.cast(pl.String).str.strip_suffix(".0") if values.dtype.is_float() else values.cast(pl.String)
    return texts.cast(pl.Categorical)


def _storable(column: pl.Series) -> pl.Series:
    return _as_text(column.name, column.to_list()) if column.dtype == pl.Object else column


def _as_text(name: str, cells: list[Any]) -> pl.Series:
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)


def read(data: bytes, origin: Origin, every_row: bool) -> Any:
    """One of the server's tables. With `every_row`, it has the dataset's rows in their order."""
    # polars would leave the quotes in a class's name doubled.
    header = next(csv.reader(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")))
    types = {name: pl.Float64 if name.startswith("score_") else _TYPES.get(name, pl.String) for name in header}
    table = pl.read_csv(
        data,
        has_header=False,
        skip_rows=1,
        raise_if_empty=False,
        schema=types | {name: pl.Boolean for name in _FLAGS if name in types},
    )
    own = {"id": origin.id_type, "label": origin.label_type, "predicted": origin.label_type}
    table = table.with_columns(_typed(restored(table[name]), dtype) for name, dtype in own.items() if name in types)
    if (origin.library or ("pandas" if find_spec("pandas") else "polars")) == "polars":
        return table
    import pandas

    index = origin.index if every_row else None
    return pandas.DataFrame({column.name: column.to_numpy() for column in table}, index=index)


def _typed(cells: pl.Series, dtype: pl.DataType | None) -> pl.Series:
    """Text as the numbers or truth values that it was made from, unless that would lose any of it."""
    if dtype == pl.Boolean:
        values = cells.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
    elif dtype and dtype.is_numeric():
        values = cells.cast(dtype, strict=False)
    else:
        return cells
    return values if values.null_count() == cells.null_count() and values.n_unique() == cells.n_unique() else cells
