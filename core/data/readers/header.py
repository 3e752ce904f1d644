"""Finding where a table starts among a file's first rows, and whether it starts with a header."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from core.data.cells import MISSING
from core.data.readers.rows import Row

# A number or a date, however it is punctuated.
_VALUE = re.compile(r"[-+(\u2212$\u20ac\u00a3]*\s?[.,]?\d[\d.,:/'\u2019\sTZ+-]*(?:[eE][-+]?\d+)?\s?[%)\u20ac]?")
_YEARS = range(1900, 2101)


def is_value(cell: str) -> bool:
    return _VALUE.fullmatch(cell.strip()) is not None


def filled(row: Row) -> list[int]:
    return [position for position, cell in enumerate(row) if cell.strip()]


def find_start(rows: Sequence[Row], known: Collection[str], expect_header: bool) -> tuple[int, bool]:
    """The index of the table's first row among non-empty `rows`, and whether that row is a header.

    `known` holds casefolded names that only a header would use. `expect_header` settles a table that is
    all text and gives no sign either way.
    """
    body = rows[len(rows) // 2 :]
    numeric = _numeric_columns(body)
    used = len({position for row in body for position in filled(row)})
    length = Counter(map(len, body)).most_common(1)[0][0]
    start = next((index for index, row in enumerate(rows) if 2 * len(filled(row)) > used), 0)

    # A title can be wide too; the header below it is then wider, and still holds no data.
    def is_header_below(row: Row, below: Row) -> bool:
        fits = bool(numeric) or len(row) < length == len(below)
        return fits and len(filled(below)) > len(filled(row)) and not any(map(is_value, below))

    while start + 2 < len(rows) and is_header_below(rows[start], rows[start + 1]):
        start += 1
    for index in range(start + 1):
        if _has_known_name(rows[index], rows[index + 1 :], known) and (index == start or used <= 2):
            return index, True
    if _is_header(rows[start], rows[start + 1 :], expect_header):
        return start, True
    # With no header to mark the start, a sparse row is data unless it is plainly a title.
    titles = (filled(row) == [0] and not is_value(row[0]) and (0 in numeric or len(row) < length) for row in rows)
    return next((index for index, title in enumerate(titles) if not title), 0), False


def gives_units(row: Row, below: Sequence[Row]) -> bool:
    """Whether the row under a header has words, and no values, where the rows below it have values."""
    worded = [position for position in filled(row) if not _is_missing(row[position])]
    return not any(map(is_value, row)) and 2 * len(_numeric_columns(below).intersection(worded)) > len(worded)


def _numeric_columns(rows: Sequence[Row]) -> set[int]:
    balance: Counter[int] = Counter()
    for row in rows:
        for position, cell in enumerate(row):
            if not _is_missing(cell):
                balance[position] += 1 if is_value(cell) else -1
    return {position for position, lead in balance.items() if lead > 0}


def _is_missing(cell: str) -> bool:
    return cell.strip().casefold() in MISSING


def _recurs(position: int, top: Row, below: Sequence[Row]) -> bool:
    return any(row[position : position + 1] == [top[position]] and row != top for row in below)


def _has_known_name(top: Row, below: Sequence[Row], known: Collection[str]) -> bool:
    return any(
        cell.strip().casefold() in known and not is_value(cell) and not _recurs(position, top, below)
        for position, cell in enumerate(top)
    )


def _is_header(top: Row, below: Sequence[Row], expect_header: bool) -> bool:
    if not below:
        return expect_header and not any(map(is_value, top))
    numeric = _numeric_columns(below)
    heads = [cell for position, cell in enumerate(top) if position in numeric and not _is_missing(cell)]
    if not heads:
        return expect_header and not any(_recurs(position, top, below) for position in filled(top))
    return 2 * sum(not is_value(cell) for cell in heads) >= len(heads) or _counts_columns(top)


def _counts_columns(top: Row) -> bool:
    """Whether a row is 0, 1, 2..., as pandas names columns, or names a run of years."""
    cells = [top[position].strip() for position in filled(top)]
    values = [cell for cell in cells if is_value(cell)]
    if len(values) < 3 or not re.fullmatch("[0-9]{1,4}", values[0]):
        return False
    first = int(values[0])
    counts = values == [str(first + offset) for offset in range(len(values))]
    return counts and (first in _YEARS or (first == 0 and values == cells))
