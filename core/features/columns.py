"""A table as numbers: standardised values, one-hot categories and flags for missing cells."""

import math
import re
from collections.abc import Callable
from datetime import date
from typing import Literal, get_args

import numpy as np

from core.arrays import Floats, Ints
from core.data.inputs import MAX_CATEGORIES, Column, Table, category_slots
from core.errors import BadData
from core.specs.base import Record
from core.wording import format_list, quoted

# In standard deviations. It keeps a wild value from overflowing float32 further on.
_FARTHEST = 1e6
_FAR = 10
_SAMPLE_ROWS = 1000
_EPOCH = date(1970, 1, 1).toordinal()
_HOLDS = {"number": "numbers", "date": "dates", "category": "categories"}

Cycle = Literal["day", "week", "year"]


class ColumnCoding(Record):
    """How one column becomes features, as learnt from the training rows."""

    column: Column
    mean: float = 0
    scale: float = 1
    flags_missing: bool = False
    slots: int | None = None
    """How many features the categories share, where that is fewer than one each."""
    cycles: list[Cycle] = []
    """A date's place in each of these is a point on a circle: its hour, weekday and month."""

    @property
    def width(self) -> int:
        values = self.slots or len(self.column.categories) if self.column.kind == "category" else 1
        return values + 2 * len(self.cycles) + self.flags_missing


def fit_columns(table: Table, rows: Ints) -> list[ColumnCoding]:
    values = np.asarray(table.values)
    used = [(column, values[:, index]) for index, column in enumerate(table.columns) if not column.set_aside]
    slots = category_slots(table.columns, len(table)) if used else 0
    codings = [_fit(column, cells[rows], slots) for column, cells in used]
    if not codings:
        raise BadData(
            "No column of this table is a feature; the dataset's notes say why. "
            "Upload it with columns of numbers, dates or categories."
        )
    return codings


def _fit(column: Column, values: Floats, slots: int) -> ColumnCoding:
    present = values[~np.isnan(values)]
    flags_missing = len(present) < len(values)
    if column.kind == "category":
        codes, counts = np.unique(present.astype(int), return_counts=True)
        ranked = sorted(zip(-counts, (column.categories[code] for code in codes), strict=True))
        kept = Column(name=column.name, kind="category", categories=[name for _, name in ranked[:MAX_CATEGORIES]])
        return ColumnCoding(
            column=kept, flags_missing=flags_missing, slots=slots if slots < len(kept.categories) else None
        )
    if len(present) == 0 or present.min() == present.max() or (spread := present.std()) == 0:
        # Scale 0 silences a column that taught nothing, whatever it holds later.
        return ColumnCoding(column=column, scale=0, flags_missing=flags_missing)
    cycles = [cycle for cycle in get_args(Cycle) if column.kind == "date" and np.ptp(_phase(present, cycle))]
    return ColumnCoding(
        column=column, mean=present.mean(), scale=1 / spread, flags_missing=flags_missing, cycles=cycles
    )


def _phase(days: Floats, cycle: Cycle) -> Floats:
    """From 0 to 1: the time of day, the weekday or the month."""
    if cycle == "day":
        return days % 1
    whole = np.floor(days).astype(np.int64)
    return whole % 7 / 7 if cycle == "week" else whole.astype("M8[D]").astype("M8[M]").astype(np.int64) % 12 / 12


def encode_columns(codings: list[ColumnCoding], table: Table, rows: Ints) -> Floats:
    """float32 [rows, features]. Columns and categories are matched by name.

    A column's kind is inferred from the file that it came in, so it may differ from the one in training.
    Its values are then converted, or refused where they cannot be.
    """
    position = _by_name([column.name for column in table.columns])
    if absent := [coding.column.name for coding in codings if position(coding.column.name) < 0]:
        raise BadData(
            f"The model needs columns that this data lacks: {format_list(absent, 20)}. Give them those names in the "
            "header, and do not ignore them or use them as labels, ids or groups."
        )
    features = np.zeros((len(rows), sum(coding.width for coding in codings)), np.float32)
    cells, start = np.asarray(table.values), 0
    for coding in codings:
        index = position(coding.column.name)
        found, values = table.columns[index], cells[:, index][rows]
        missing = np.isnan(values)
        present = np.flatnonzero(~missing)
        if len(present) and coding.column.kind == "category":
            slots = _slots(coding.column, found, values[present])
            features[present[slots >= 0], start + slots[slots >= 0] % (coding.slots or MAX_CATEGORIES)] = 1
        elif len(present) and coding.scale:
            quantities = _quantities(coding.column, found, values[present])
            features[present, start] = ((quantities - coding.mean) * coding.scale).clip(-_FARTHEST, _FARTHEST)
            for at, cycle in enumerate(coding.cycles):
                angle = 2 * np.pi * _phase(quantities, cycle)
                # Each then varies as much as a standardised number does.
                features[present, start + 2 * at + 1] = math.sqrt(2) * np.sin(angle)
                features[present, start + 2 * at + 2] = math.sqrt(2) * np.cos(angle)
        start += coding.width
        if coding.flags_missing:
            features[:, start - 1] = missing
    return features


def out_of_range(codings: list[ColumnCoding], table: Table) -> list[str]:
    """The columns whose typical value is far from anything in training, as after a change of units."""
    sample = np.arange(0, len(table), max(1, len(table) // _SAMPLE_ROWS))
    typical = np.median(np.abs(encode_columns(codings, table, sample)), axis=0)
    starts = np.cumsum([0, *(coding.width for coding in codings)])
    return [each.column.name for each, at in zip(codings, starts, strict=False) if each.width and typical[at] > _FAR]


def _by_name(names: list[str]) -> Callable[[str], int]:
    """A look-up of positions: of the same text, else of the only one alike but for case or quotes, else -1."""
    exact = {name: index for index, name in enumerate(names)}
    alike: dict[str, int] = {}
    for index, name in enumerate(names):
        key = name.casefold().strip("'")
        alike[key] = -1 if key in alike else index
    return lambda name: exact.get(name, alike.get(name.casefold().strip("'"), -1))


def _slots(trained: Column, found: Column, values: Floats) -> Ints:
    """For each value, which trained category it is; -1 for an unseen one."""
    distinct, inverse = np.unique(values, return_inverse=True)
    if found.kind == "date":
        # Dates are categories among words such as "noon", and to a release that did not know their form.
        import polars as pl

        from core.data.readers.values import parse_dates

        if (dates := parse_dates(pl.Series(trained.categories, dtype=pl.String))) is None:
            raise _mismatch(trained, "dates")
        at_second = {round(days * 86_400): index for index, days in enumerate(dates.days) if days is not None}
        return np.array([at_second.get(round(days * 86_400), -1) for days in distinct])[inverse]
    if found.kind == "category":
        slot = _by_name(trained.categories)
        return np.array([slot(found.categories[int(code)]) for code in distinct])[inverse]
    # Categories such as 1, 2 and 3+ look like numbers in a file that has only the first two.
    # Where 1 and 01 are both categories, the shorter spelling is the one that reads as a number.
    longest_first = sorted(enumerate(trained.categories), key=lambda each: -len(each[1]))
    slot_of = {_number(name): index for index, name in longest_first}
    if len(distinct) > 1 and not any(map(math.isfinite, slot_of)):
        raise _mismatch(trained, "numbers")
    return np.array([slot_of.get(value, -1) for value in distinct.tolist()])[inverse]


def _quantities(trained: Column, found: Column, values: Floats) -> Floats:
    """The values as numbers or days, whichever the model was trained on."""
    if found.kind == "category":
        codes, inverse = np.unique(values.astype(int), return_inverse=True)
        texts = [found.categories[code] for code in codes]
        numbers = np.array([_number(text) if trained.kind == "number" else math.nan for text in texts])
        if not (readable := np.isfinite(numbers)).all():
            raise _mismatch(trained, f"text such as {quoted(texts[readable.argmin()])}")
        return numbers[inverse]
    if found.kind != trained.kind:
        raise _mismatch(trained, _HOLDS[found.kind])
    if found.set_aside != "doubtful dates" or trained.day_first:
        return values
    if trained.day_first is None:
        raise _mismatch(trained, "dates that do not show which part is the month, as 2024-01-31 does")
    days, inverse = np.unique(np.floor(values), return_inverse=True)
    return np.array([_swapped(day) - day for day in days])[inverse] + values


def _number(text: str) -> float:
    """NaN unless the text is a plain number."""
    return float(text) if re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?", text) else math.nan


def _swapped(days: float) -> int:
    """The date with its day and month exchanged, where that is a date."""
    read = date.fromordinal(int(days) + _EPOCH)
    return (date(read.year, read.day, read.month) if read.day <= 12 else read).toordinal() - _EPOCH


def _mismatch(trained: Column, found: str) -> BadData:
    example = f", such as {format_list(trained.categories[:3])}" if trained.categories else ""
    return BadData(
        f"The model learnt the column {quoted(trained.name)} as {_HOLDS[trained.kind]}{example}, and here it holds "
        f"{found}. Write its cells as they were in training, or leave them blank."
    )
