"""From the rows of a CSV file or a worksheet to a sheet: titles, empty rows and footers come off."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from core.arrays import Ints, Mask
from core.data.cells import MISSING
from core.data.readers.header import (
    continues_header,
    filled,
    find_start,
    is_note,
    is_value,
    joined,
    names_rows,
    numeric_columns,
)
from core.data.readers.roles import ITEM_NAMES, known_names
from core.data.readers.sheet import Record, Row, Rows, Sheet, check_size, column_names, row_numbers, stored
from core.errors import BadData
from core.monitor import Monitor
from core.specs.dataset import ImportOptions
from core.wording import counted, quoted
from fewlabel.formulas import restored

_SAMPLE_ROWS, _SAMPLE_CELLS = 100, 20_000
_HEADER_ROWS, _TOTAL_ROWS, _FOOTER_ROWS = 3, 5, 1_000
_ORANGE_ROLES = {"", "class", "meta", "ignore", "weight"}
_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|합계|총계", re.IGNORECASE)
# These are also ordinary categories.
_STATISTIC = re.compile(r"(mean|average|avg|median|min|max|std|sd|count):?", re.IGNORECASE)
_AVERAGE = re.compile(r"(mean|average|avg|median):?", re.IGNORECASE)


@dataclass
class _Oddities:
    """Numbers of the rows that were not plain data."""

    empty: list[int] = field(default_factory=list)
    short: list[int] = field(default_factory=list)
    comments: list[int] = field(default_factory=list)
    headers: list[int] = field(default_factory=list)
    footers: list[int] = field(default_factory=list)

    def report(self, monitor: Monitor) -> None:
        for lines, text in (
            (self.empty, "Skipped as empty"),
            (self.comments, "Skipped as comments"),
            (self.headers, "Skipped as repeats of the header"),
            (self.footers, "Skipped as totals or remarks below the table"),
            (self.short, "Read with blanks for the cells that are missing at the end"),
        ):
            if lines:
                monitor.note(f"{text}: {row_numbers(lines)}.")


@dataclass(frozen=True)
class _Top:
    """What the first rows show."""

    header: Row
    """Empty if there is none."""
    width: int
    usual: int
    """The commonest length of a row. It exceeds `width` where every row ends in a separator."""
    end: int
    """The number of the last row above the data, or 0."""
    numeric: set[int]
    """The columns that hold numbers or dates."""
    fewest: int
    """How many cells a row fills at the least."""


def sheet_of(blocks: Iterable[Rows], options: ImportOptions, monitor: Monitor, scratch: Path | None) -> Sheet:
    """The cells wait in `scratch`. With None it is a label file: they are in memory, and a header is optional."""
    odd = _Oddities()
    head, blocks = _peeked(_non_empty(blocks, odd))
    top = _read_top(head, options, monitor, expect_header=scratch is not None)
    below = (rows.where(rows.lines > top.end) for rows in blocks)

    parts: list[pl.LazyFrame] = []
    lines: list[Ints] = []
    used = set(filled(top.header))
    for rows in filter(len, (_rectangular(rows, top, odd) for rows in _without_footer(below, top, odd))):
        lines.append(rows.lines)
        check_size(sum(map(len, lines)), top.width)
        used.update(index for index, cells in enumerate(rows.cells) if index not in used and (cells != "").any())
        parts.append(stored(rows.cells, scratch and scratch / f"cells-{len(parts)}.arrow"))
    if not lines:
        raise BadData("The file has a header and no rows below it. Add the data, and upload it again.")
    odd.report(monitor)

    # A margin of empty columns is not part of the table. Without a header, those on the left keep their place.
    kept = sorted(used) if top.header else range(max(used) + 1)
    header = restored(pl.Series(top.header or [""] * top.width, dtype=pl.String)).to_list()
    names = column_names([header[index] for index in kept], monitor)
    if not top.header:
        monitor.note(f"There is no header, so the {counted(len(kept), 'column')} are named column_1 and so on.")

    def read(positions: Sequence[int], rows: int) -> list[pl.Series]:
        wanted = [str(kept[position]) for position in positions]
        return list(map(restored, pl.concat(parts).select(wanted).head(rows).collect()))

    return Sheet(names, np.concatenate(lines), read)


def _without(rows: Rows, skipped: Mask, lines: list[int]) -> Rows:
    """`lines` gains the numbers of the skipped rows."""
    lines += rows.lines[skipped].tolist()
    return rows.where(~skipped)


def _non_empty(blocks: Iterable[Rows], odd: _Oddities) -> Iterator[Rows]:
    for rows in blocks:
        yield _without(rows, rows.blank(), odd.empty)
        check_size(len(odd.empty), 0)


def _peeked(blocks: Iterator[Rows]) -> tuple[list[Record], Iterator[Rows]]:
    """The first rows, and all the blocks still."""
    head: list[Record] = []
    seen = []
    for rows in blocks:
        seen.append(rows)
        wanted = max(_SAMPLE_ROWS, min(_SAMPLE_CELLS // rows.cells.width, 10 * _SAMPLE_ROWS), len(head))
        head += rows.records(slice(wanted - len(head)))
        if len(head) == wanted:
            break
    return head, chain(seen, blocks)


def _read_top(head: list[Record], options: ImportOptions, monitor: Monitor, expect_header: bool) -> _Top:
    if not head:
        raise BadData("The file holds no rows. Check that the right file was saved and uploaded.")
    lines, rows = [line for line, _ in head], [row for _, row in head]
    known = known_names(options).union(() if expect_header else ITEM_NAMES)
    start, has_header = find_start(rows, known, expect_header)
    header, data = (rows[start], start + 1) if has_header else ([], start)
    if has_header and start and (both := joined(rows[start - 1], header)):
        header, start = both, start - 1
    # Orange writes each column's type, and then its role.
    elif has_header and rows[data + 2 :] and "class" in rows[data + 1] and _ORANGE_ROLES.issuperset(rows[data + 1]):
        data += 2
    while (
        len(header) > 2
        and data < min(start + _HEADER_ROWS, len(rows) - 2)
        and continues_header(header, rows[data], rows[data + 1 :])
    ):
        header, data = joined(header, rows[data]) or header, data + 1
    if start:
        titles = row_numbers(lines[:start])
        monitor.note(f"Skipped as a title above the table: {titles} ({quoted(' '.join(rows[0]).strip())}).")
    if data > start + 1:
        monitor.note(
            f"Not data, but part of the header, or the columns' units or types: {row_numbers(lines[start + 1 : data])}."
        )
    if header[:1] == ["#"] and set(map(len, rows[data:])) == {len(header) - 1} and is_value(rows[-1][-1]):
        header = header[1:]  # NumPy writes the header as a comment.
    if names_rows(header, rows[data:]):
        monitor.note("The header is one name short, as R writes it, so the first column holds the rows' names.")
        header = ["index" if "id" in map(str.casefold, header) else "id", *header]
    width = len(header) or max(map(len, rows[data:]))
    usual = Counter(map(len, rows[data:])).most_common(1)[0][0] if rows[data:] else width
    first = [row for row in rows[data:] if len(filled(row)) > 1][:10]
    fewest = min((len(filled(row)) for row in rows[data : data + 10]), default=0)
    return _Top(header, width, usual, lines[data - 1] if data else 0, numeric_columns(first), fewest)


def _without_footer(blocks: Iterable[Rows], top: _Top, odd: _Oddities) -> Iterator[Rows]:
    held: deque[Rows] = deque()
    for rows in blocks:
        held.append(rows)
        while sum(map(len, held)) - len(held[0]) > _FOOTER_ROWS:
            yield held.popleft()
    last = slice(-max(_TOTAL_ROWS + 1, min(_FOOTER_ROWS, 10 * _SAMPLE_CELLS // top.width)), None)
    odd.footers = _footer([record for rows in held for record in rows.records(last)][last], top)
    yield from (rows.where(~np.isin(rows.lines, odd.footers)) for rows in held)


def _footer(tail: list[Record], top: _Top) -> list[int]:
    """Numbers of the totals and remarks that end `tail`."""

    def is_remark(row: Row) -> bool:
        cell, alone = row[0].strip(), filled(row) == [0]
        is_prose = (alone and " " in cell) or is_note(row, tail[0][1])
        if 0 in top.numeric:
            return (alone or is_prose) and not is_value(cell) and cell.casefold() not in MISSING - {"--"}
        return top.width > 2 and (is_prose or (alone and not any(map(str.isalnum, cell)))) and not is_value(cell)

    def is_total(row: Row) -> bool:
        first, *others = [row[position].strip() for position in filled(row)] or [""]
        is_item = top.header[:1] == ["id"] and len(filled(row)) == top.width
        is_new = sum(other[0] == row[0] for _, other in tail) == 1
        statistic = _STATISTIC if 0 in top.numeric else _AVERAGE if is_new else _TOTAL
        is_named = _TOTAL.fullmatch(first) or statistic.fullmatch(row[0].strip())
        return bool(is_named and others) and all(map(is_value, others)) and not is_item

    def is_unlike_data(row: Row) -> bool:
        cells = {at: row[at].strip() for at in filled(row) if row[at].strip().casefold() not in MISSING}
        words = [at for at, cell in cells.items() if not is_value(cell)]
        if len(words) == 1 < len(cells) < top.width and _STATISTIC.fullmatch(cells[words[0]]):
            return True
        is_misplaced = len(filled(row)) < min(3, top.width) and not top.numeric.isdisjoint(words)
        return bool(words) and (is_misplaced or 2 * len(filled(row)) < top.fewest)

    # Below an empty row, it takes less to tell remarks from data.
    end = len(tail)
    for index in range(len(tail) - 1, 0, -1):
        if not (is_unlike_data(row := tail[index][1]) or is_remark(row) or is_total(row)):
            break
        if tail[index][0] > tail[index - 1][0] + 1 and any(is_unlike_data(row) for _, row in tail[index:end]):
            end = index
    # A row like those above it is data: ids with spaces and nothing beside them, or a class called "total".
    for is_footer, most in ((is_remark, end), (is_total, _TOTAL_ROWS), (is_remark, end)):
        if tail and not is_footer(tail[max(0, end - most - 1)][1]):
            while is_footer(tail[end - 1][1]):
                end -= 1
    return [line for line, _ in tail[end:]]


def _rectangular(rows: Rows, top: _Top, odd: _Oddities) -> Rows:
    rows = _without(rows, rows.equal(top.header), odd.headers)
    marked = rows.cells.to_series().str.contains("^(?:# |```)").to_numpy()
    rows = _without(rows, marked & (rows.widths != top.width), odd.comments)
    odd.short += rows.lines[rows.widths < top.width].tolist()
    # One stray separator shifts the cells after it, even if all that it pushes out is a blank label.
    if (long := (rows.widths > max(top.width, top.usual)) | ~rows.blank(top.width)).any():
        raise BadData(
            f"Row {rows.lines[long][0]} has {rows.widths[long][0]} cells, and the table has "
            f"{counted(top.width, 'column')}. Put double quotes around any cell that holds the separator, "
            "and give every column a name."
        )
    padding = (pl.lit("").alias(str(position)) for position in range(rows.cells.width, top.width))
    return replace(rows, cells=rows.cells.with_columns(padding)[:, : top.width])
