"""Deciding what a column of text holds: numbers, dates, categories, or nothing to learn from."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl
from scipy.special import entr

from core.arrays import Floats, Mask
from core.data.cells import MISSING
from core.data.inputs import Column
from core.data.labels import Labels, class_key
from core.data.limits import MAX_NUMBER
from core.data.readers.values import parse_dates, parse_numbers

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)($|[\W_])|^(index|idx|unnamed: [\d.]+|\.\.\.1|__index_level_\d+__)$)|[a-z]I[dD]$"
)
# These name an id only if no value repeats: "order number", but not "cylinder number".
_SERIAL_NAME = re.compile(r"(?i)(^|[\W_])(no|nr|num|number|key|code|serial|row|ref)\.?$|^#$|번호$")
_CODE = r"^(?:0[0-9]+|[0-9]{17,})$"
_FEW = 20
_STRAY_SHARE = 0.1
_SENTENCE = 60
_LABELLED_SAMPLE = 2_000
_SLIPS = 0.02
# A column that fits the labels by luck does so with a chance of about e to the minus this.
_BEYOND_LUCK = 10
# Past this, text that is set aside is not worth its room in the dataset's manifest.
_MAX_SPARE_CHARACTERS = 200_000


@dataclass(frozen=True)
class ParsedColumn:
    column: Column
    values: Floats | None
    """As in `Table.values`. None for text that is set aside and too varied to keep."""
    unread: Mask | None = None
    """[rows] cells that hold something else than the column's kind, and count as missing. For categories, the few
    words among its numbers."""


def read_column(
    cells: pl.Series, decimal_comma: bool, unnamed: bool = False, categorical: bool = False
) -> ParsedColumn:
    """`unnamed` says that the header leaves this column without a name, as pandas does its index."""
    name = cells.name
    cells, numbers = _tidied(cells)
    if categorical:
        return _categories(cells)
    words = None
    if not _holds_codes(cells):
        if decimal_comma or numbers.count() < cells.count():
            numbers = parse_numbers(cells, decimal_comma)
        if _mostly(numbers, cells):
            numbers = numbers.set((numbers.abs() > MAX_NUMBER).fill_null(False), None)
            is_id = _ID_NAME.search(name) or _is_serial(numbers.drop_nulls().to_numpy(), "#" if unnamed else name)
            return _reading(Column(name=name, kind="number", set_aside="id" if is_id else None), numbers, cells)
        if numbers.count() >= (1 - _STRAY_SHARE) * cells.count():
            words = (numbers.is_null() & cells.is_not_null()).to_numpy()
    if (dates := parse_dates(cells)) and _mostly(dates.days, cells):
        column = Column(
            name=name,
            kind="date",
            day_first=dates.day_first,
            set_aside="doubtful dates" if dates.doubtful else None,
        )
        return _reading(column, dates.days, cells)
    return replace(_categories(cells), unread=words)


def _tidied(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Trimmed text with null where it is missing, and those of its cells that are plain numbers."""
    numbers = cells.cast(pl.Float64, strict=False).fill_nan(None)
    # Only the other cells need a closer look. They are few among numbers, and repeat among categories.
    if len(others := cells.filter(numbers.is_null()).drop_nulls().unique()) == 0:
        return cells, numbers
    # No-break spaces, full-width digits and split accents are the same to a reader.
    tidy = others.str.strip_chars().str.normalize("NFKC")
    tidy = tidy.set(tidy.str.to_lowercase().is_in(MISSING), None)
    changed = tidy.ne_missing(others)
    return cells.replace(others.filter(changed), tidy.filter(changed)), numbers


def _holds_codes(cells: pl.Series) -> bool:
    """Whether the cells are all digits, and some are too long for a number or start with a zero."""
    return (
        all(part.str.contains("^[0-9]+$").all() for part in (cells.head(_FEW), cells))
        and cells.str.contains(_CODE).any()
    )


def _mostly(parsed: pl.Series, cells: pl.Series) -> bool:
    """Whether the cells that did not parse are strays. Among few values, like 1, 2 and 3+, they are not."""
    strays = cells.count() - parsed.count()
    return strays == 0 or (strays <= _STRAY_SHARE * cells.count() and parsed.n_unique() > min(_FEW, cells.count() / 2))


def _reading(column: Column, parsed: pl.Series, cells: pl.Series) -> ParsedColumn:
    unread = (parsed.is_null() & cells.is_not_null()).to_numpy()
    return ParsedColumn(column, parsed.to_numpy(), unread if unread.any() else None)


def _is_serial(values: Floats, name: str) -> bool:
    """Whether whole numbers count the rows: they only rise, fill a range, or are named like a serial."""
    if len(values) < _FEW or (values != values.round()).any() or np.ptp(values) < len(values) - 1:
        return False
    steps = np.diff(np.sort(values))
    return bool(steps.all() and ((steps == 1).all() or (np.diff(values) > 0).all() or _SERIAL_NAME.search(name)))


def _categories(cells: pl.Series) -> ParsedColumn:
    distinct = cells.drop_nulls().unique().sort()
    characters = int(distinct.str.len_chars().cast(pl.Int64).sum())
    column = Column(name=cells.name, kind="category")
    rarely_repeats = 2 * len(distinct) > cells.count() and len(distinct) > _FEW // 2
    if _ID_NAME.search(cells.name):
        column = column.model_copy(update={"set_aside": "id"})
    elif rarely_repeats or (len(distinct) > _FEW and characters > _SENTENCE * len(distinct)):
        column = column.model_copy(update={"set_aside": "text"})
    if column.set_aside and characters > _MAX_SPARE_CHARACTERS:
        return ParsedColumn(column, None)
    codes = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Float64).to_numpy()
    return ParsedColumn(column.model_copy(update={"categories": distinct.to_list()}), codes)


def gives_away(cells: pl.Series, values: Floats, labels: Labels) -> Literal["equals", "determines"] | None:
    """Whether a column is the label over again, or each of its values has one class, but for a few slips."""
    rows = np.flatnonzero(labels.labelled)
    rows = rows[:: len(rows) // _LABELLED_SAMPLE + 1]
    y, classes = labels.y[rows], len(labels.classes)
    sizes = np.bincount(y, minlength=1)
    entropy, slips = entr(sizes / max(1, len(y))).sum(), _SLIPS * (len(y) - sizes.max())
    distinct, first, value = np.unique(values[rows], return_index=True, return_inverse=True)
    if (len(y) - len(distinct)) * entropy < _BEYOND_LUCK or len(distinct) > _FEW + 2 * classes:
        return None
    table = np.bincount(value * classes + y, minlength=len(distinct) * classes).reshape(-1, classes)
    if len(y) - table.max(1).sum() > slips:
        return None
    texts, names = cells.gather(rows[first]).fill_null(""), [labels.classes[code] for code in table.argmax(1)]
    return "equals" if list(map(class_key, texts)) == list(map(class_key, names)) else "determines"
