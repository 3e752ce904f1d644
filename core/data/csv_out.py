"""Writing CSV that is safe to open in a spreadsheet."""

from collections.abc import Callable, Iterator

import polars as pl

from core.arrays import Ints, blocks
from fewlabel.formulas import neutralised

_BLOCK_CELLS, _BLOCK_ROWS = 500_000, 20_000


def csv_blocks(rows: Ints, table: Callable[[Ints], pl.DataFrame], columns: int = 1) -> Iterator[bytes]:
    """The CSV of `table(rows)`, made a block at a time, so that memory does not grow with the file."""
    size = min(_BLOCK_ROWS, _BLOCK_CELLS // columns)
    for part in blocks(len(rows), size):
        yield csv_bytes(table(rows[part]), header=part.start == 0)


def csv_bytes(frame: pl.DataFrame, header: bool = True) -> bytes:
    """UTF-8 CSV in which an apostrophe precedes each cell or header that would run as a formula."""
    texts = frame.select(pl.selectors.string(include_categorical=True) | pl.selectors.enum())
    safe = frame.with_columns(neutralised(column.cast(pl.String)) for column in texts)
    safe.columns = neutralised(pl.Series(frame.columns, dtype=pl.String)).to_list()
    return safe.write_csv(include_header=header).encode()
