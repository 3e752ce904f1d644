"""CSV and its relatives, as people and spreadsheets save them."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, TextIO

import chardet

from core.data.readers.grid import sheet_of
from core.data.readers.numbers import uses_decimal_comma
from core.data.readers.rows import Rows
from core.data.readers.sheet import Sheet
from core.data.readers.splitting import LONGEST_LINE, Splitter
from core.errors import BadData
from core.monitor import Monitor
from core.specs.dataset import ImportOptions

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp949")
# Commas come last and lose ties: they turn up inside the cells of the others' files.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "vertical bars", ",": "commas"}
_SAMPLE_BYTES = 2**25
_SAMPLE_LINES = 200
_READING_SHARE = 0.6


def read_delimited(
    file: IO[bytes],
    options: ImportOptions,
    monitor: Monitor,
    scratch: Path | None = None,
    expect_header: bool = True,
) -> Sheet:
    found = chardet.detect(file.read(_SAMPLE_BYTES), max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        raise BadData("The file is not text. Save the table as CSV (UTF-8), and upload that.")
    encoding = found.replace("ascii", "utf-8")  # Its superset, for the sake of what follows the sample.
    if not encoding.lower().startswith("utf-8"):
        monitor.note(f"The text was read as {encoding}. If names look garbled, save the file as CSV (UTF-8).")
    size = file.seek(0, io.SEEK_END)
    try:
        splitter = _splitter(io.TextIOWrapper(file, encoding, newline=""), monitor)

        def blocks() -> Iterator[Rows]:
            for rows in splitter.blocks(monitor):
                monitor.progress(_READING_SHARE * file.tell() / size)
                yield rows

        sheet = sheet_of(blocks(), options, monitor, scratch, expect_header)
    except UnicodeError as error:
        raise BadData(
            f"The file is not {encoding} text throughout: it is cut short, or in another encoding. "
            "Save it as CSV (UTF-8), and upload it again."
        ) from error
    return replace(sheet, decimal_comma=uses_decimal_comma(sheet, splitter.separator == ";", monitor))


def _splitter(text: TextIO, monitor: Monitor) -> Splitter:
    """Set up as the first lines suggest, and at the first row."""
    text.seek(0)
    head = list(islice(iter(partial(text.readline, LONGEST_LINE), ""), _SAMPLE_LINES))
    text.seek(0)
    if declared := re.fullmatch(r'"?sep=([\t;|,])"?\s*', "".join(head[:1])):
        separator, head = declared[1], head[1:]
        text.readline()
    else:
        separator = _separator(head)
    if separator != ",":
        monitor.note(f"Cells are separated by {_SEPARATORS[separator]}.")
    return Splitter(text, separator, _is_spaced(head, separator), done=int(bool(declared)))


def _unquoted(lines: list[str]) -> list[str]:
    return re.sub(r'"[^"]*"', '""', "".join(lines)).splitlines()


def _separator(lines: list[str]) -> str:
    """The one that splits the most lines, and splits them most alike."""
    fit = {}
    for separator in _SEPARATORS:
        if counts := Counter(line.count(separator) for line in _unquoted(lines) if separator in line):
            fit[separator] = counts.total() + max(counts.values())
    return max(fit, key=fit.__getitem__, default=",")


def _is_spaced(lines: list[str], separator: str) -> bool:
    """Whether a space follows every separator, as in "a, b", and so belongs to no cell."""
    return not any(re.search(rf"[{separator}][^\s{separator}]", line) for line in _unquoted(lines))
