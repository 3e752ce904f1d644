"""From delimited text to rows of cells.

Python's csv module defines how text splits. polars, which is many times faster, takes each block that both
would split alike.
"""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import TextIO

import numpy as np
import polars as pl

from core.data.readers.sheet import MAX_BLOCK_CELLS, Row, Rows, check_size, row_numbers
from core.errors import BadData
from core.monitor import Monitor

LONGEST_LINE = 2**24
_BLOCK_CHARACTERS = 2**23
_QUOTED = r'(?:"[^"\r\n\x00]*")+'


@dataclass
class Splitter:
    text: TextIO
    """Opened with `newline=""`."""
    separator: str
    spaced: bool
    """Whether the spaces after a separator belong to no cell."""
    done: int
    """How many rows of the file have been read."""
    quote: str = '"'
    _ended: bool = True
    _spanning: dict[int, bool] = field(default_factory=dict)
    """Rows of several lines, and whether their quotes seem to hold whole rows."""

    def blocks(self, monitor: Monitor) -> Iterator[Rows]:
        widths: Counter[int] = Counter()
        last = 0
        while block := self.text.read(_BLOCK_CHARACTERS):
            block += self._line()
            self._ended = block[-1] in "\r\n"
            plain = self._plain(block)
            for rows in [plain] if plain else Rows.blocks(self._any(block), self.done + 1):
                self.done, last = int(rows.lines[-1]), int(rows.widths[-1])
                widths.update(rows.widths.tolist())
                yield rows
        self._check_spanning(monitor)
        if self.done > 2 and not self._ended and widths[last] == 1 < last < (usual := widths.most_common(1)[0][0]):
            raise BadData(
                f"The file ends in the middle of row {self.done}, after {last} of {usual} cells, so it looks "
                "cut short. Upload it again, or complete or remove that row."
            )

    def _line(self) -> str:
        line = self.text.readline(LONGEST_LINE)
        if len(line) == LONGEST_LINE:
            raise BadData(f"A line has over {LONGEST_LINE:,} characters. Save the table as CSV (UTF-8) again.")
        self._ended = line[-1] in "\r\n" if line else self._ended
        return line

    def _plain(self, block: str) -> Rows | None:
        """The rows, if each is one line and its quotes enclose whole cells."""
        cell = rf'(?:{_QUOTED}|[^"{self.separator}\r\n\x00]*)'
        lines = pl.Series([block.removesuffix("\n")]).str.split("\n").explode()
        if (
            self.spaced
            or self.quote != '"'
            or not lines.str.contains(rf"^{cell}(?:[{self.separator}]{cell})*\r?$").all()
        ):
            return None
        if (lines.str.len_bytes() > csv.field_size_limit()).any():
            return None
        unquoted = lines.str.replace_all(_QUOTED, "") if '"' in block else lines
        widths = 1 + unquoted.str.count_matches(self.separator, literal=True).to_numpy().astype(np.int64)
        check_size(0, widths.max())
        if len(widths) * widths.max() > MAX_BLOCK_CELLS:
            return None
        header = self.separator.join(map(str, range(widths.max())))
        data = "".join([header, "\n", block, "" if block.endswith("\n") else "\n"]).encode()
        cells = pl.read_csv(data, separator=self.separator, infer_schema=False, empty_string_is_null=False)
        return Rows(self.done + 1 + np.arange(len(widths)), widths, cells)

    def _any(self, block: str) -> list[Row]:
        """The rows that start in `block`. The last one may run on past it."""
        lines = io.StringIO(block, newline="").readlines()
        source: Iterator[str] = chain(lines, iter(self._line, ""))
        if self.separator == " " and self.spaced:
            source = (line.strip().replace("\t", " ") + "\n" for line in source)
        reader = csv.reader(
            source, delimiter=self.separator, quotechar=self.quote, skipinitialspace=self.spaced, strict=True
        )
        rows: list[Row] = []
        while (read := reader.line_num) < len(lines):
            number = self.done + len(rows) + 1
            try:
                rows.append(row := next(reader))
            except csv.Error as error:
                raise BadData(
                    f"Row {number} cannot be read ({error}). The file is cut short, or a double quote there is "
                    'never closed. A quote inside a quoted cell is written twice: "5"" nail".'
                ) from error
            if "\0" in (joined := "".join(row)):
                raise BadData(f"Row {number} is not a row of text. Save the table as CSV (UTF-8) again.")
            if breaks := reader.line_num - read - 1:
                self._spanning[number] = len(row) > 2 and joined.count(self.separator) == breaks * (len(row) - 1)
        return rows

    def _check_spanning(self, monitor: Monitor) -> None:
        if not self._spanning:
            return
        rows = row_numbers(list(self._spanning))
        if all(self._spanning.values()):
            raise BadData(
                f"A double quote in {rows} runs on over the rows below it. Remove it, or quote "
                'the cell and write it twice: "5"" nail".'
            )
        monitor.note(f"A quoted cell spans several lines in {rows}.")
