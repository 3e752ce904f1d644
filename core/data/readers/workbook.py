"""Excel workbooks, new and old."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from core.data.limits import MAX_SPARSE_CELLS, MAX_WORKBOOK_BYTES
from core.data.readers.archives import DAMAGE, damage_refused, open_zip
from core.data.readers.grid import sheet_of
from core.data.readers.sheet import Rows, Sheet, check_size
from core.data.readers.values import uses_decimal_comma
from core.errors import BadData
from core.monitor import Monitor
from core.specs.dataset import ImportOptions
from core.wording import format_list, quoted

_BLOCK_CELLS = 2**19
_BLOCK_BYTES = 2**24
_MOST_SPARSE = 10
_TAG = r"<(?:[^<>:/\s]+:)?(?:row|c)(?:\s[^<>]*|/)?>"
_ADDRESS = r"""\sr\s*=\s*["']([A-Za-z]{0,9})0*([0-9]{1,12})["']"""


def read_workbook(path: Path, form: str, options: ImportOptions, monitor: Monitor, scratch: Path | None) -> Sheet:
    with damage_refused("The workbook", CalamineError, *DAMAGE):
        if form == "xlsx":
            _check_extents(path)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheet = _choose(book, options.sheet)
    check_size(sheet.height, sheet.width)
    if others := [other for other in book.sheet_names if other != sheet.name]:
        monitor.note(f"Read the sheet {quoted(sheet.name)}. The option sheet chooses another: {format_list(others)}.")
    # Numbers that were typed as text show the decimal mark, and the true numbers are then written with it too.
    step = max(1, _BLOCK_CELLS // max(1, sheet.width))
    sample = [cell for row in islice(_rows(sheet), step) for cell in row if isinstance(cell, str)]
    typed = pl.Series(sample, dtype=pl.String)
    comma = typed.str.contains("[0-9],[0-9]").any() and uses_decimal_comma(typed, False, monitor)

    def blocks() -> Iterator[Rows]:
        rows, line = _rows(sheet), 1
        while block := [[_text(cell, comma) for cell in row] for row in islice(rows, step)]:
            monitor.progress(0)
            yield from Rows.blocks(block, line)
            line += len(block)

    return replace(sheet_of(blocks(), options, monitor, scratch), decimal_comma=comma)


def _check_extents(path: Path) -> None:
    """A sheet is loaded as one dense block, so a stray cell in a far corner would exhaust the memory."""
    with open_zip(path, MAX_WORKBOOK_BYTES) as archive:
        for name in archive.namelist():
            filled, height, width, row, column, rest = 0, 0, 0, 0, 0, b""
            with archive.open(name) as member:
                while block := member.read(_BLOCK_BYTES):
                    whole, _, rest = (rest[-1000:] + block).rpartition(b">")
                    tags = pl.Series([whole.decode("latin-1") + ">"]).str.extract_all(_TAG).explode().drop_nulls()
                    if tags.is_empty():
                        continue
                    letters, digits = tags.str.extract_groups(_ADDRESS).struct.unnest()
                    is_row, said = tags.str.contains(r"^<(?:\S+:)?row"), digits.cast(pl.Int64)
                    numbers = {each: _column_number(each) for each in letters.drop_nulls().unique()}
                    across = letters.replace_strict(numbers, default=None, return_dtype=pl.Int64).set(is_row, 0)
                    rows, columns = _counted(row, said.set(~is_row, None), is_row), _counted(column, across, ~is_row)
                    # A cell that is only formatted closes itself.
                    used = ~is_row & ~tags.str.ends_with("/>")
                    height = int(said.fill_null(rows).filter(used).to_numpy().max(initial=height))
                    width = int(columns.filter(used).to_numpy().max(initial=width))
                    filled, row, column = filled + int(used.sum()), rows[-1], columns[-1]
            if width * height > max(MAX_SPARSE_CELLS, _MOST_SPARSE * filled):
                raise BadData(
                    f"A sheet reaches to row {height:,} and column {width:,}, and only {filled:,} of its cells are "
                    "filled. Delete the rows and columns beyond the table, or save it as CSV."
                )


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("@")) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


def _counted(start: int, given: pl.Series, advances: pl.Series) -> pl.Series:
    """Positions. A row or a cell that has no address follows the one before it."""
    steps = advances.cast(pl.Int64).cum_sum()
    return (given - steps).forward_fill().fill_null(start) + steps


def _choose(book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    """The sheet that the user named, else the first visible one with a table on it."""
    names = book.sheet_names
    for each in book.sheets_metadata:
        shown = len(names) == 1 or (each.visible, each.typ) == (SheetVisibleEnum.Visible, SheetTypeEnum.WorkSheet)
        if each.name.strip().casefold() == wanted.strip().casefold() if wanted else shown:
            sheet = book.get_sheet_by_name(each.name, load_merged_cells=True)
            if wanted or len(names) == 1 or min(sheet.width, sheet.height) > 1:
                return sheet
    problem = f"The workbook has no sheet {quoted(wanted)}" if wanted else "No visible sheet holds a table"
    raise BadData(f"{problem}. Name one of {format_list(names)} with the option sheet.")


def _rows(sheet: CalamineSheet) -> Iterator[list[Any]]:
    """From cell A1 on. A cell that is merged over several rows stands in each of them."""
    if not sheet.start:
        return
    starting = defaultdict(list)
    merged: dict[int, tuple[Any, int]] = {}
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        starting[top].append((left, bottom))
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for index, cells in enumerate(rows):
        row = [""] * sheet.start[1] + cells
        merged |= {left: (row[left], bottom) for left, bottom in starting.get(index, ()) if left < len(row)}
        for left, (value, bottom) in merged.items():
            if index <= bottom:
                row[left] = value
        yield row


def _text(cell: Any, decimal_comma: bool) -> str:
    match cell:
        case str():
            return cell.replace("\0", "\ufffd")
        case float():
            text = repr(cell).removesuffix(".0") if abs(cell) < 1e16 else f"{cell:.0f}"
            return text.replace(".", ",") if decimal_comma else text
        case bool():
            return str(cell).lower()
        case CellError():
            return cell.value
        case timedelta():
            return str(datetime(1899, 12, 31) + min(abs(cell), timedelta(10**6)))
        case date() if not isinstance(cell, datetime):
            return f"{cell} 00:00:00"
    return str(cell)
