"""From the rows of a CSV file or a worksheet to a sheet: titles, empty rows and footers come off."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from core.data.csv_out import restored
from core.data.quoting import counted, quoted
from core.data.readers.header import Row, filled, find_start, gives_units, is_value
from core.data.readers.roles import ITEM_NAMES, known_names
from core.data.readers.sheet import Sheet, check_size, column_names, row_numbers
from core.errors import BadData
from core.monitor import Monitor
from core.specs.dataset import ImportOptions

Record = tuple[int, Row]
"""A row's number in the file, and its cells."""

_SAMPLE_ROWS = 100
_BLOCK_CELLS = 1_000_000
_FOOTER_ROWS = 5
_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|합계|총계", re.IGNORECASE)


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


def sheet_of(
    records: Iterable[Record],
    options: ImportOptions,
    monitor: Monitor,
    scratch: Path | None,
    expect_header: bool = True,
) -> Sheet:
    """The cells wait in `scratch`, or in memory if that is None."""
    odd = _Oddities()
    records = _non_empty(records, odd)
    head = list(islice(records, _SAMPLE_ROWS))
    if not head:
        raise BadData("The file holds no rows. Check that the right file was saved and uploaded.")
    check_size(0, max(len(row) for _, row in head))
    known = known_names(options).union(() if expect_header else ITEM_NAMES)
    start, has_header = find_start([row for _, row in head], known, expect_header)
    if start:
        titles = row_numbers([line for line, _ in head[:start]])
        monitor.note(f"Skipped as a title above the table: {titles} ({quoted(' '.join(head[0][1]).strip())}).")
    header = head[start][1] if has_header else []
    width = len(header) or max(len(row) for _, row in head[start:])
    head = head[start + has_header :]
    if len(header) > 3 and len(head) > 2 and gives_units(head[0][1], [row for _, row in head[1:]]):
        monitor.note(f"Skipped as a row of units: row {head.pop(0)[0]}.")
    rest = _without_footer(chain(head, records), header, odd)
    usual = Counter(len(row) for _, row in head).most_common(1)[0][0] if head else width
    body = _rectangular(rest, header, width, usual, odd)

    blocks: list[Path | bytes] = []
    lines: list[int] = []
    used = set(filled(header))
    while block := list(islice(body, max(1, _BLOCK_CELLS // width))):
        lines += [line for line, _ in block]
        check_size(len(lines), width)
        columns = list(zip(*(row for _, row in block), strict=True))
        used.update(index for index, cells in enumerate(columns) if any(cells))
        blocks.append(_stored(columns, scratch and scratch / f"cells-{len(blocks)}.parquet"))
    if not lines:
        raise BadData("The file has a header and no rows below it. Add the data, and upload it again.")
    odd.report(monitor)

    # A margin of empty columns is not part of the table. Without a header, those on the left keep their place.
    kept = sorted(used) if has_header else range(max(used) + 1)
    cells = restored(pl.Series(header or [""] * width, dtype=pl.String)).to_list()
    names = column_names([cells[index] for index in kept], monitor)
    if not has_header:
        monitor.note(f"There is no header, so the {counted(len(kept), 'column')} are named column_1 and so on.")

    def read(positions: Sequence[int]) -> list[pl.Series]:
        wanted = [str(kept[position]) for position in positions]
        return list(map(restored, pl.concat(pl.read_parquet(b, columns=wanted, glob=False) for b in blocks)))

    return Sheet(names, np.array(lines), read, has_header=has_header)


def _stored(columns: Sequence[Sequence[str]], path: Path | None) -> Path | bytes:
    frame = pl.DataFrame([pl.Series(str(index), cells, pl.String) for index, cells in enumerate(columns)])
    memory = io.BytesIO()
    frame.write_parquet(path or memory, compression="lz4", statistics=False)
    return path or memory.getvalue()


def _non_empty(records: Iterable[Record], odd: _Oddities) -> Iterator[Record]:
    for line, row in records:
        if any(map(str.strip, row)):
            yield line, row
        else:
            odd.empty.append(line)
            check_size(len(odd.empty), 0)


def _without_footer(records: Iterator[Record], header: Row, odd: _Oddities) -> Iterator[Record]:
    tail: list[Record] = []
    for record in records:
        tail.append(record)
        if len(tail) > _FOOTER_ROWS + 1:
            yield tail.pop(0)

    def is_remark(row: Row) -> bool:
        cell = row[0].strip()
        return len(header) > 2 and filled(row) == [0] and " " in cell and not is_value(cell)

    def is_total(row: Row) -> bool:
        first, *others = (row[position].strip() for position in filled(row))
        is_item = header[:1] == ["id"] and len(filled(row)) == len(header)
        return bool(_TOTAL.fullmatch(first) and others) and all(map(is_value, others)) and not is_item

    # A row like those above it is data: ids with spaces and nothing beside them, or a class called "total".
    for is_footer in (is_remark, is_total, is_remark):
        if tail and not is_footer(tail[0][1]):
            while is_footer(tail[-1][1]):
                odd.footers.insert(0, tail.pop()[0])
    yield from tail


def _rectangular(records: Iterable[Record], header: Row, width: int, usual: int, odd: _Oddities) -> Iterator[Record]:
    """`usual` is the commonest length of a row: it exceeds `width` where every row ends in a separator."""
    for line, row in records:
        if row == header:
            odd.headers.append(line)
        elif len(row) == width:
            yield line, row
        elif row[0].startswith(("# ", "```")):
            odd.comments.append(line)
        elif len(row) < width:
            odd.short.append(line)
            yield line, row + [""] * (width - len(row))
        # One stray separator shifts the cells after it, even if all that it pushes out is a blank label.
        elif len(row) > usual or any(map(str.strip, row[width:])):
            raise BadData(
                f"Row {line} has {len(row)} cells, and the table has {counted(width, 'column')}. "
                "Put double quotes around any cell that holds the separator, and give every column a name."
            )
        else:
            yield line, row[:width]
