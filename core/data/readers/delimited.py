"""CSV and its relatives, as people and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO

import chardet

from core.data.readers.grid import Record, sheet_of
from core.data.readers.numbers import uses_decimal_comma
from core.data.readers.sheet import Sheet, row_numbers
from core.errors import BadData
from core.monitor import Monitor
from core.specs.dataset import ImportOptions

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp949")
# Commas come last and lose ties: they turn up inside the cells of the others' files.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "vertical bars", ",": "commas"}
_SAMPLE_BYTES = 200_000
_SAMPLE_LINES = 200
_LONGEST_LINE = 2**24
_READING_SHARE = 0.6


def encoding_of(sample: bytes) -> str | None:
    # Each word once: chardet takes a few Korean class names, repeated down a column, for Western text.
    words = dict.fromkeys(word for word in re.split(rb"[\s,;]", sample) if not word.isascii())
    return chardet.detect(b"\n".join([*words, b""]), include_encodings=_ENCODINGS)["encoding"]


def read_delimited(
    file: IO[bytes],
    options: ImportOptions,
    monitor: Monitor,
    scratch: Path | None = None,
    expect_header: bool = True,
) -> Sheet:
    blocks = iter(partial(file.read, _SAMPLE_BYTES), b"")
    sample = next((block for block in blocks if not block.isascii()), b"")
    # The block may end in the middle of a character.
    encoding = encoding_of(sample.rstrip(bytes(range(0x80, 0x100))))
    if encoding is None:
        raise BadData("The file is not text. Save the table as CSV (UTF-8), and upload that.")
    if not encoding.lower().startswith("utf-8"):
        monitor.note(f"The text was read as {encoding}. If names look garbled, save the file as CSV (UTF-8).")
    lines = _lines(file, encoding, monitor)
    head = list(islice(lines, _SAMPLE_LINES))
    if head and (declared := re.fullmatch(r'"?sep=([\t;|,])"?\s*', head[0])):
        separator, head[0] = declared[1], "\n"
    else:
        separator = _separator(head)
    if separator != ",":
        monitor.note(f"Cells are separated by {_SEPARATORS[separator]}.")
    spaced = _is_spaced(head, separator)
    sheet = sheet_of(_records(chain(head, lines), separator, spaced, monitor), options, monitor, scratch, expect_header)
    return replace(sheet, decimal_comma=uses_decimal_comma(sheet, separator == ";", monitor))


def _lines(file: IO[bytes], encoding: str, monitor: Monitor) -> Iterator[str]:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    text = io.TextIOWrapper(file, encoding, newline="")
    try:
        for number, line in enumerate(iter(partial(text.readline, _LONGEST_LINE), ""), 1):
            if "\0" in line or len(line) == _LONGEST_LINE:
                raise BadData(f"Line {number} is not a row of text. Save the table as CSV (UTF-8) again.")
            if number % 4096 == 0:
                monitor.progress(_READING_SHARE * file.tell() / size)
            yield line
    except UnicodeError as error:
        raise BadData(
            f"The file is not {encoding} text throughout: it is cut short, or in another encoding. "
            "Save it as CSV (UTF-8), and upload it again."
        ) from error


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


def _records(lines: Iterator[str], separator: str, spaced: bool, monitor: Monitor) -> Iterator[Record]:
    ended = True

    def watched() -> Iterator[str]:
        nonlocal ended
        for line in lines:
            ended = line[-1] in "\r\n"
            yield line

    number = read = 0
    spanning: dict[int, bool] = {}  # Rows of several lines, and whether their quotes seem to hold whole rows.
    widths: Counter[int] = Counter()
    try:
        reader = csv.reader(watched(), delimiter=separator, skipinitialspace=spaced, strict=True)
        for number, row in enumerate(reader, 1):
            widths[len(row)] += 1
            if (breaks := reader.line_num - read - 1) > 0:
                spanning[number] = len(row) > 2 and "".join(row).count(separator) == breaks * (len(row) - 1)
            read = reader.line_num
            yield number, row
    except csv.Error as error:
        raise BadData(
            f"Row {number + 1} cannot be read ({error}). The file is cut short, or a double quote there is "
            'never closed. A quote inside a quoted cell is written twice: "5"" nail".'
        ) from error
    if spanning and all(spanning.values()):
        raise BadData(
            f"A double quote in {row_numbers(list(spanning))} runs on over the rows below it. Remove it, or quote "
            'the cell and write it twice: "5"" nail".'
        )
    if spanning:
        monitor.note(f"A quoted cell spans several lines in {row_numbers(list(spanning))}.")
    if number > 2 and not ended:
        usual = widths.most_common(1)[0][0]
        if 1 < len(row) < usual and widths[len(row)] == 1:
            raise BadData(
                f"The file ends in the middle of row {number}, after {len(row)} of {usual} cells, so it looks "
                "cut short. Upload it again, or complete or remove that row."
            )
