"""Writing CSV that is safe to open in a spreadsheet, and undoing that on the way back in."""

from collections.abc import Callable, Iterator

import polars as pl

from core.arrays import Ints

# Leading apostrophes are looked past, so text that is already marked gains one more and the marking
# can always be undone.
_FORMULA = r"^'*(?:[\t\r]|\s*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}])"
_NUMBER = r"^'*[+-](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"
# Signs with nothing to work on, and numbers as other countries write them.
_INERT = r"^(?:[-+=@/<>*~ ]+|[+-][0-9][0-9.,]*%?)$"
_BLOCK_CELLS, _BLOCK_ROWS = 500_000, 20_000


def csv_blocks(rows: Ints, table: Callable[[Ints], pl.DataFrame], columns: int = 1) -> Iterator[bytes]:
    """The CSV of `table(rows)`, made a block at a time, so that memory does not grow with the file."""
    size = min(_BLOCK_ROWS, _BLOCK_CELLS // columns)
    for start in range(0, max(len(rows), 1), size):
        yield csv_bytes(table(rows[start : start + size]), header=start == 0)


def csv_bytes(frame: pl.DataFrame, header: bool = True) -> bytes:
    """UTF-8 CSV in which an apostrophe precedes each cell or header that would run as a formula."""
    texts = frame.select(pl.selectors.string(include_categorical=True) | pl.selectors.enum())
    safe = frame.with_columns(_neutralised(column.cast(pl.String)) for column in texts)
    safe.columns = _neutralised(pl.Series(frame.columns, dtype=pl.String)).to_list()
    return safe.write_csv(include_header=header).encode()


def restored(cells: pl.Series) -> pl.Series:
    """Text as it was before `csv_bytes` wrote it."""
    marked = cells.str.starts_with("'")
    return cells.str.slice(1).zip_with(marked & _is_formula(cells), cells) if marked.any() else cells


def _neutralised(cells: pl.Series) -> pl.Series:
    return ("'" + cells).zip_with(_is_formula(cells) & ~cells.str.contains(_INERT), cells).alias(cells.name)


def _is_formula(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)
