"""A block of a file's rows, held by column so that all its rows can be judged at once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Self

import numpy as np
import polars as pl

from core.arrays import Ints, Mask
from core.data.readers.sheet import check_size

Row = list[str]
Record = tuple[int, Row]
"""A row's number in the file, and its cells."""

MAX_BLOCK_CELLS = 2**23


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
