"""Finding where a table starts among a file's first rows, and whether it starts with a header."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain, pairwise, zip_longest

import polars as pl

from core.data.cells import MISSING
from core.data.readers.roles import LABEL_NAMES
from core.data.readers.sheet import Row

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
    # pandas and R save a column of labels under its name, and the ids beside it under none.
    if not expect_header and filled(rows[0]) == [1] and all(len(row) == 2 and row[0].strip() for row in rows[1:]):
        return 0, True
    # Notes above and remarks below may be longer than the table.
    tabular = [row for row in rows if len(filled(row)) > 1 and not row[0].startswith("# ")] or rows
    body = tabular[len(tabular) // 2 :]
    numeric = numeric_columns(body)
    used = len({position for row in body for position in filled(row)})
    length = Counter(map(len, body)).most_common(1)[0][0]
    wide = [index for index, row in enumerate(rows) if 2 * len(filled(row)) > used]
    # Notes may hold separators, and so look wide. The first data row shows where they end.
    data = next((index for index in wide if _holds_values(rows[index], numeric, length)), 0)
    above = [index for index in wide if index < data]
    named = (index for index in above if _has_known_name(rows[index], rows[index + 1 :], known))
    fitting = (index for index in above if len(rows[index]) >= length - 1 and not is_note(rows[index], body[0]))
    start = next(chain(named, fitting, wide), 0)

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


def _holds_values(row: Row, numeric: set[int], length: int) -> bool:
    values = [row[position] for position in numeric if position < len(row) and is_value(row[position])]
    return len(row) >= length and 2 * len(values) > len(numeric)


def is_note(row: Row, data: Row) -> bool:
    """Whether it is a comment, or a sentence that its commas have cut up."""
    spaced = [all(each[position].startswith(" ") for position in filled(each)[1:]) for each in (row, data)]
    return (row[0].startswith("# ") and len(row) != len(data)) or (" " in row[0] and spaced == [True, False])


def joined(upper: Row, lower: Row) -> Row | None:
    """The names of a header on two rows, if these are one: the upper names some columns, and groups others."""
    pairs = [(above.strip(), below.strip()) for above, below in zip_longest(upper, lower, fillvalue="")]
    alone = [position for position, (above, below) in enumerate(pairs) if above and below in ("", above)]
    grouped = any(
        above and below != above and after in ("", above) and beside
        for (above, below), (after, beside) in pairwise(pairs)
    )
    if not (alone and grouped and len(filled(upper)) > 1):
        return None
    groups = pl.Series([above or None for above, _ in pairs]).forward_fill().fill_null("")
    return [
        above if position in alone else below and f"{group} {below}".strip()
        for position, (group, (above, below)) in enumerate(zip(groups, pairs, strict=True))
    ]


def names_rows(header: Row, rows: Sequence[Row]) -> bool:
    """Whether every row starts with a name of its own, for which the header has no cell."""
    # With ids of its own and no label, a header more likely lacks its last name.
    said = set(map(str.casefold, header))
    if len(rows) < 3 or ("id" in said and said.isdisjoint(LABEL_NAMES)) or set(map(len, rows)) != {len(header) + 1}:
        return False
    names = {row[0] for row in rows if row[0].isdigit() or not is_value(row[0])}
    return len(names) == len(rows) and any(row[-1].strip() for row in rows)


def continues_header(header: Row, row: Row, below: Sequence[Row]) -> bool:
    """Whether the row under a header is a rule, or has words that its columns do not: names, units or questions."""
    if re.fullmatch(r"[-=:\s]+", "".join(row)):
        return True
    if any(map(is_value, row)):
        return False
    worded, numeric = {at for at in filled(row) if not _is_missing(row[at])}, numeric_columns(below)
    if 2 * len(worded & numeric) > len(worded):
        return True
    if any(_recurs(at, row, below) for at in worded):
        return False
    repeating = {at for at in worded if 5 * len({each[at] for each in below if at < len(each)}) <= len(below)}
    return len(worded & numeric | repeating) > 2 or bool(joined(header, row))


def numeric_columns(rows: Sequence[Row]) -> set[int]:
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
    numeric = numeric_columns(below)
    heads = [
        cell
        for position, cell in enumerate(top)
        if position in numeric and not _is_missing(cell) and (is_value(cell) or not _recurs(position, top, below))
    ]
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
