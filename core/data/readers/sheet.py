"""Cells of text: a block of a file's rows, and the named columns that every format of table comes to."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from core.arrays import Ints, Mask
from core.data.limits import MAX_CELLS, MAX_COLUMNS, MAX_NAME_LENGTH, MAX_ROWS
from core.errors import BadData
from core.monitor import Monitor
from core.wording import format_list, storable

_CELLS_AT_ONCE = 4_000_000
Row = list[str]
Record = tuple[int, Row]
"""A row's number in the file, and its cells."""

MAX_BLOCK_CELLS = 2**23


@dataclass(frozen=True)
class Sheet:
    names: list[str]
    """Distinct and not blank."""
    lines: Ints
    """[rows] where each row is in the user's file, counting from 1 as a spreadsheet does."""
    read: Callable[[Sequence[int], int], list[pl.Series]]
    """The columns at these positions, down to that many rows, as text. A blank cell is null or white space."""
    decimal_comma: bool = False
    """Whether 1,234 is a little over one."""
    categories: frozenset[str] = frozenset()
    """The columns that the file itself declares to be categories."""

    @property
    def index(self) -> str | None:
        """The first column, if the header names the next and not this one."""
        return "column_1" if self.names[0] == "column_1" and self.names[1:2] != ["column_2"] else None

    def column(self, name: str) -> pl.Series:
        return next(self.columns([name]))

    def columns(self, names: Sequence[str], rows: int = MAX_ROWS) -> Iterator[pl.Series]:
        """The first `rows` of named columns, read a few columns at a time to bound memory."""
        position = {name: index for index, name in enumerate(self.names)}
        step = max(1, _CELLS_AT_ONCE // min(rows, len(self.lines)))
        for start in range(0, len(names), step):
            part = names[start : start + step]
            yield from map(pl.Series.alias, self.read([position[name] for name in part], rows), part)

    def rows(self, which: Mask | pl.Series) -> str:
        """For a message: "rows 2, 5"."""
        return row_numbers(self.lines[which.to_numpy() if isinstance(which, pl.Series) else which].tolist())


def stored(cells: pl.DataFrame, path: Path | None) -> pl.LazyFrame:
    """Cells that wait in a file, or in memory if `path` is None."""
    if path is None:
        return cells.lazy()
    cells.write_ipc(path, compression="lz4")
    return pl.scan_ipc(path, glob=False, hive_partitioning=False)


def row_numbers(lines: Sequence[int]) -> str:
    return f"{'row' if len(lines) == 1 else 'rows'} {format_list(lines, show=str)}"


def tidy_name(text: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", storable(text)).split())[:MAX_NAME_LENGTH]
    # polars takes these for patterns that select other columns.
    return f"({name})" if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def column_names(header: Sequence[str], monitor: Monitor) -> list[str]:
    """Distinct names. A blank or repeated one is made from its position: column_1, column_2 and so on."""
    names: dict[str, None] = {}
    repeats = []
    for position, cell in enumerate(header, 1):
        name = tidy_name(cell) or f"column_{position}"
        if name in names:
            while name in names:
                name = f"{name}_{position}"
            repeats.append(name)
        names[name] = None
    if repeats:
        monitor.note(f"Columns that repeat an earlier name are called {format_list(repeats)}.")
    return list(names)


def check_size(rows: int, columns: int) -> None:
    for count, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise BadData(f"The table has more than {limit:,} {unit}, which is the limit. Upload part of it.")


@dataclass(frozen=True)
class Rows:
    lines: Ints
    """[rows] each row's number in the file, counting from 1 as a spreadsheet does."""
    widths: Ints
    """[rows] how many cells each row has."""
    cells: pl.DataFrame
    """Text in columns named 0, 1 and so on. It is empty past the end of a row, and never null."""

    @classmethod
    def blocks(cls, rows: Sequence[Row], first_line: int) -> Iterator[Self]:
        """Short blocks if need be, since a block is padded to its widest row."""
        widest = max(1, *map(len, rows))
        check_size(0, widest)
        step = MAX_BLOCK_CELLS // widest
        for start in range(0, len(rows), step):
            part = [row or [""] for row in rows[start : start + step]]
            columns = enumerate(zip_longest(*part, fillvalue=""))
            cells = pl.DataFrame([pl.Series(str(position), column, pl.String) for position, column in columns])
            yield cls(first_line + start + np.arange(len(part)), np.array(list(map(len, part))), cells)

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, kept: Mask) -> Self:
        return self if kept.all() else type(self)(self.lines[kept], self.widths[kept], self.cells.filter(kept))

    def records(self, which: slice) -> list[Record]:
        rows = zip(self.lines[which].tolist(), self.widths[which].tolist(), self.cells[which].rows(), strict=True)
        return [(line, list(row[:width])) for line, width, row in rows]

    def blank(self, start: int = 0) -> Mask:
        """[rows] whether there is only white space from column `start` on."""
        return self._every(range(start, self.cells.width), lambda _, cells: cells.str.strip_chars() == "")

    def equal(self, row: Row) -> Mask:
        shared = range(min(len(row), self.cells.width))
        return (self.widths == len(row)) & self._every(shared, lambda position, cells: cells == row[position])

    def _every(self, positions: range, holds: Callable[[int, pl.Series], pl.Series]) -> Mask:
        found = np.ones(len(self), bool)
        for position in positions:
            if not found.any():
                break
            found &= holds(position, self.cells.to_series(position)).to_numpy()
        return found
