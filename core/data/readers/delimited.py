"""Tables in text files, as people and spreadsheets save them."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import filterfalse, islice
from pathlib import Path
from typing import TextIO

import chardet
import polars as pl

from core.data.readers.grid import sheet_of
from core.data.readers.header import is_value
from core.data.readers.records import COMMENT, read_json
from core.data.readers.sheet import Rows, Sheet
from core.data.readers.splitting import LONGEST_LINE, Splitter
from core.data.readers.values import uses_decimal_comma
from core.errors import BadData
from core.monitor import Monitor
from core.specs.dataset import ImportOptions

# Commas come last and lose ties: they turn up inside the cells of the others' files.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "vertical bars", ",": "commas"}
_SAMPLE_BYTES = 2**25
# Letters in any encoding. GB18030 alone has digits among the bytes of one.
_WORD = re.compile(rb"(?:[\x81-\xfe][0-9][\x81-\xfe][0-9]|[@-\xff])+")
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 1_000, 2**21
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 2_000, 200
_READING_SHARE = 0.6


def read_text(path: Path, options: ImportOptions, monitor: Monitor, scratch: Path | None) -> Sheet:
    encoding = options.encoding or _encoding(path, monitor)
    size, marked = path.stat().st_size, "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    try:
        with path.open("rb") as file, io.TextIOWrapper(file, marked, newline="") as text:
            is_json = re.match(rf'(?:{COMMENT}\n|\s)*(\{{\s*["}}]|\[\s*[\[{{])', text.read(4096))
            text.seek(0)
            if is_json:
                return read_json(text, monitor, scratch)
            splitter = _splitter(text, monitor)

            def blocks() -> Iterator[Rows]:
                for rows in splitter.blocks(monitor):
                    monitor.progress(_READING_SHARE * file.tell() / size)
                    yield rows

            sheet = sheet_of(blocks(), options, monitor, scratch)
    except UnicodeError as error:
        raise BadData(
            f"The file is not {encoding} text throughout: it is cut short, or in another encoding. "
            "Name that with the option encoding, or save the file as CSV (UTF-8)."
        ) from error
    if splitter.separator == " " and splitter.spaced and (sheet.column(sheet.names[-2:][0]) == "").all():
        raise BadData("The header has more words than the rows have cells. Put double quotes around names with spaces.")
    sample = pl.concat(sheet.columns(sheet.names[:_SAMPLE_COLUMNS], _SAMPLE_ROWS))
    return replace(sheet, decimal_comma=uses_decimal_comma(sample, splitter.separator == ";", monitor))


def _encoding(path: Path, monitor: Monitor) -> str:
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES) + file.readline(LONGEST_LINE)
    if b"\0" not in sample and not sample.isascii():
        # chardet expects prose. A table's digits, English names and repeats would drown the few words that matter.
        lines = islice(filterfalse(bytes.isascii, sample.splitlines()), _SAMPLE_ROWS)
        words = dict.fromkeys(filterfalse(bytes.isascii, _WORD.findall(b"\n".join(lines))))
        sample = b"\n".join([*words, b""])
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(sample, max_bytes=len(sample) + 1, encoding_era=era)["encoding"]
    if found is None:
        raise BadData("The file is not text. Save the table as CSV (UTF-8), and upload that.")
    encoding = found.replace("ascii", "utf-8")  # Its superset, for the sake of what follows the sample.
    if not encoding.lower().startswith("utf-8"):
        monitor.note(f"The text was read as {encoding}. If names look garbled, set the option encoding.")
    return encoding


def _splitter(text: TextIO, monitor: Monitor) -> Splitter:
    """Set up as the first lines suggest, and at the first row."""
    head = (text.read(_SAMPLE_CHARACTERS) + text.readline(LONGEST_LINE)).splitlines(keepends=True)[:_SAMPLE_LINES]
    text.seek(0)
    if declared := re.fullmatch(r'"?sep=([\t;|,])"?\s*', "".join(head[:1])):
        separator, head = declared[1], head[1:]
        text.readline()
    else:
        separator = _separator(head)
    if separator != ",":
        monitor.note(f"Cells are separated by {_SEPARATORS.get(separator, 'spaces')}.")
    single = re.compile(rf"(?:^|[{separator}]) *'[^']*'(?:[{separator}]|\s*$)")
    quote = "'" if 2 * sum(bool(single.search(line)) for line in _unquoted(head)) > len(head) else '"'
    return Splitter(text, separator, _is_spaced(head, separator), int(bool(declared)), quote)


def _unquoted(lines: list[str]) -> list[str]:
    return re.sub(r'"[^"]*"', '""', "".join(lines)).splitlines()


def _separator(lines: list[str]) -> str:
    """The one that splits the most lines, and splits them most alike."""
    fit, bare = {}, [line for line in _unquoted(lines) if line.strip()]
    for separator in _SEPARATORS:
        if counts := Counter(line.count(separator) for line in bare if separator in line):
            fit[separator] = counts.total() + max(counts.values())
    # Spaces are in most cells of text, so they separate only where nothing else does, and most lines agree.
    words = Counter(len(cells) for cells in map(str.split, bare) if not fit or any(map(is_value, cells)))
    alike = max((lines for count, lines in words.items() if count > 1), default=0)
    if max(fit.values(), default=0) < len(bare) and (alike > 0.6 * len(bare) or _is_single_spaced(bare)):
        return " "
    return max(fit, key=fit.__getitem__, default=",")


def _is_single_spaced(lines: list[str]) -> bool:
    """Whether only each space for itself gives the lines one length, as where pandas leaves a missing cell empty."""
    return len({line.count(" ") for line in lines}) == 1 < len({len(line.split()) for line in lines})


def _is_spaced(lines: list[str], separator: str) -> bool:
    """Whether the spaces after a separator belong to no cell, as in "a, b" or in columns that are lined up."""
    if separator == " ":
        return not _is_single_spaced([line for line in _unquoted(lines) if line])
    return not any(re.search(rf"[{separator}][^\s{separator}]", line) for line in _unquoted(lines))
