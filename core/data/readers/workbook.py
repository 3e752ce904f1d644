"""Excel workbooks."""

import re
from dataclasses import replace
from pathlib import Path
from typing import IO

import fastexcel
import numpy as np
import polars as pl

from core.data.limits import MAX_CELLS, MAX_WORKBOOK_BYTES
from core.data.quoting import quoted
from core.data.readers.damage import ZIP_DAMAGE, damage_refused
from core.data.readers.grid import sheet_of
from core.data.readers.numbers import uses_decimal_comma
from core.data.readers.rows import Rows
from core.data.readers.sheet import Sheet, check_size
from core.data.readers.zips import open_zip
from core.errors import BadData, some
from core.monitor import Monitor
from core.specs.dataset import ImportOptions

WORKBOOK = "xl/workbook.xml"
"""The member that makes a zip an xlsx file."""


def read_workbook(
    file: IO[bytes], options: ImportOptions, monitor: Monitor, scratch: Path | None = None, expect_header: bool = True
) -> Sheet:
    with damage_refused("The workbook", fastexcel.FastExcelError, *ZIP_DAMAGE):
        _check_extents(file)
        file.seek(0)
        book = fastexcel.read_excel(file.read())
        name = _choose(book, options.sheet)
        text, decimal_comma = _with_one_decimal_mark(_cells(book, name), book, name, monitor)
    if others := [other for other in book.sheet_names if other != name]:
        monitor.note(f"Read the sheet {quoted(name)}. The option sheet chooses another: {some(others)}.")
    rows = Rows(np.arange(1, text.height + 1), np.full(text.height, text.width), text)
    return replace(sheet_of([rows], options, monitor, scratch, expect_header), decimal_comma=decimal_comma)


def _check_extents(file: IO[bytes]) -> None:
    """A sheet is loaded as one dense block, so a stray cell in a far corner would exhaust the memory."""
    with open_zip(file, MAX_WORKBOOK_BYTES) as archive:
        for name in archive.namelist():
            if not name.startswith("xl/worksheets/"):
                continue
            with archive.open(name) as sheet:
                extent = re.search(rb'dimension ref="\w+:([A-Z]{1,3})([0-9]{1,7})"', sheet.read(4096))
            if extent:
                columns = sum((letter - ord("@")) * 26**place for place, letter in enumerate(extent[1][::-1]))
                if columns * int(extent[2]) > MAX_CELLS:
                    raise BadData(
                        f"A sheet reaches to cell {(extent[1] + extent[2]).decode()}, past the limit of "
                        f"{MAX_CELLS:,} cells. Delete the rows and columns beyond the table, or save it as CSV."
                    )


def _choose(book: fastexcel.ExcelReader, wanted: str | None) -> str:
    """The sheet that the user named, else the first visible one with a table on it."""
    names = book.sheet_names
    if wanted:
        if matches := [name for name in names if name.strip().casefold() == wanted.strip().casefold()]:
            return matches[0]
        raise BadData(f"The workbook has no sheet {quoted(wanted)}. Its sheets are {some(names)}.")
    if len(names) == 1:
        return names[0]
    for name in names:
        sheet = book.load_sheet(name, header_row=None, dtypes="string")
        if sheet.visible == "visible" and sheet.width > 1 and sheet.height > 1:
            return name
    raise BadData(f"No visible sheet holds a table. Name one of {some(names)} with the option sheet.")


def _cells(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """As in `Rows.cells`."""
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    check_size(sheet.height, sheet.width)
    shown = sheet.to_polars()
    exact = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()

    def unrounded(text: pl.Series, number: pl.Series) -> pl.Series:
        # As text, a number comes with nine decimals at most.
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False) & number.is_finite()
        return number.cast(pl.String).zip_with(rounded, text).fill_null("").str.replace_all("\0", "\ufffd")

    return pl.DataFrame({str(position): cells for position, cells in enumerate(map(unrounded, shown, exact))})


def _with_one_decimal_mark(
    text: pl.DataFrame, book: fastexcel.ExcelReader, name: str, monitor: Monitor
) -> tuple[pl.DataFrame, bool]:
    """Whether the numbers that were typed as text have a decimal comma. If so, the true numbers get one too."""
    if not any(cells.str.contains("[0-9],[0-9]").any() for cells in text):
        return text, False
    # Asked for booleans, the library leaves text null and converts numbers.
    flags = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="boolean").to_polars()
    columns = [(cells, flag.is_not_null()) for cells, flag in zip(text, flags, strict=True)]
    typed = pl.DataFrame([cells.set(is_number, "") for cells, is_number in columns])
    sheet = Sheet(typed.columns, np.arange(typed.height), lambda positions, rows: list(typed[:rows, positions]))
    if not uses_decimal_comma(sheet, False, monitor):
        return text, False
    marked = [cells.str.replace(".", ",", literal=True).zip_with(is_number, cells) for cells, is_number in columns]
    return pl.DataFrame(marked), True
