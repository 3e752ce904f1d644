"""Parquet, JSON and CVAT's XML, whose columns have names. Values pass through text, as if they came from CSV."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO
from xml.etree import ElementTree

import numpy as np
import polars as pl

from core.data.limits import MAX_JSON_BYTES
from core.data.readers.archives import damage_refused
from core.data.readers.roles import LABEL_NAMES
from core.data.readers.sheet import Sheet, check_size, column_names, stored
from core.errors import BadData
from core.monitor import Monitor
from core.wording import format_list, shortened, storable

COMMENT = r"(?://|```).*"
"""A line of JSON Lines that is no row."""

_CATEGORICAL = (pl.Categorical, pl.Enum)
_BLOCK_RECORDS = 5_000
_refused = partial(damage_refused, "The Parquet file", pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def read_parquet(file: Path | bytes, monitor: Monitor) -> Sheet:
    with _refused():
        frame = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        schema = frame.collect_schema()
        rows = frame.select(pl.len()).collect().item()
    check_size(rows, len(schema))
    plain = [index for index, dtype in enumerate(schema.dtypes()) if not (dtype.is_nested() or dtype == pl.Binary)]
    if not rows or not plain:
        raise BadData("The Parquet file has no rows, or no column of numbers, text or dates. Save it with some.")
    names = column_names(schema.names(), monitor)
    if skipped := [names[index] for index in sorted(set(range(len(names))).difference(plain))]:
        monitor.note(f"Skipped, as they hold lists, records or bytes: {format_list(skipped)}.")

    def read(positions: Sequence[int], rows: int) -> list[pl.Series]:
        with _refused():
            columns = frame.select(pl.nth([plain[index] for index in positions])).head(rows).collect()
            return [_as_text(column.alias("cells")) for column in columns]

    declared = frozenset(name for name, dtype in zip(names, schema.dtypes(), strict=True) if dtype in _CATEGORICAL)
    return Sheet([names[index] for index in plain], np.arange(1, rows + 1), read, categories=declared)


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        # Whole-number labels and ids turn into floats in pandas as soon as one is missing.
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True).cast(pl.String)
    return column.cast(pl.String).str.replace_all("\0", "\ufffd", literal=True)


def read_json(text: TextIO, monitor: Monitor, scratch: Path | None) -> Sheet:
    """JSON Lines, or a list of objects. A field of a nested object is the column `outer.inner`."""
    return _sheet(_records(text, is_labels=scratch is None), monitor, scratch)


def read_cvat(path: Path, monitor: Monitor) -> Sheet:
    """The tags in an export of "CVAT for images"."""

    def images() -> Iterator[dict[str, Any]]:
        for _, element in ElementTree.iterparse(path):
            if element.tag == "image":
                yield {"id": element.get("name"), "label": [tag.get("label") for tag in element.iter("tag")] or None}
                element.clear()

    with damage_refused("The XML file", ElementTree.ParseError, LookupError, ValueError):
        return _sheet(enumerate(images(), 1), monitor, None)


def _sheet(records: Iterator[tuple[int, Any]], monitor: Monitor, scratch: Path | None) -> Sheet:
    keys: dict[str, int] = {}
    skipped: set[str] = set()
    blocks: list[pl.LazyFrame] = []
    lines: list[int] = []
    while block := [(line, dict(_fields(record, skipped))) for line, record in islice(records, _BLOCK_RECORDS)]:
        monitor.progress(0)
        lines += [line for line, _ in block]
        used = {key: keys.setdefault(key, len(keys)) for _, row in block for key in row}
        check_size(len(lines), len(keys))
        columns = {str(position): [row.get(key) for _, row in block] for key, position in used.items()}
        cells = pl.DataFrame({"": [""] * len(block)} | columns).cast(pl.String)
        blocks.append(stored(cells, scratch and scratch / f"cells-{len(blocks)}.arrow"))
    if not keys:
        raise BadData("The file has no field of numbers, text or dates. Save it with some.")
    if skipped:
        monitor.note(f"Skipped, as they hold lists: {format_list(sorted(skipped))}.")

    def read(positions: Sequence[int], rows: int) -> list[pl.Series]:
        return list(pl.concat(blocks, how="diagonal").select(map(str, positions)).head(rows).collect())

    return Sheet(column_names(list(keys), monitor), np.array(lines), read)


def _records(text: TextIO, is_labels: bool) -> Iterator[tuple[int, Any]]:
    """Each row's object, with its line, or its place in a document."""
    lines = ((number, line) for number, line in enumerate(iter(partial(text.readline, MAX_JSON_BYTES), ""), 1))
    lines = (each for each in lines if each[1].strip() and not re.match(COMMENT, each[1]))
    head = list(islice(lines, 2))
    if len(head) == 2 and head[0][1].rstrip().endswith("}") and head[1][1].lstrip().startswith("{"):
        records = ((number, _parsed(line, number)) for number, line in chain(head, lines))
    else:
        text.seek(0)
        records = (each for each in enumerate(_listed(_parsed(text.read(MAX_JSON_BYTES), 1), is_labels), 1))
    for number, record in records:
        if not isinstance(record, dict):
            raise BadData(f"Row {number} of the JSON file is not an object. Save an object a line, as JSON Lines.")
        yield number, record


def _parsed(text: str, line: int) -> Any:
    if len(text) == MAX_JSON_BYTES:
        raise BadData(f"The JSON document is over {MAX_JSON_BYTES >> 20} MiB. Save an object a line, as JSON Lines.")
    try:
        return json.loads(text, parse_constant=lambda _: None)
    except (ValueError, RecursionError) as error:
        line += min(getattr(error, "lineno", 1), len(text.splitlines())) - 1
        raise BadData(f"Line {line} is not JSON ({shortened(getattr(error, 'msg', error))}). Mend it.") from error


def _listed(document: Any, is_labels: bool) -> list[Any]:
    """The rows of a JSON document. A label file may map each item to its label, or be as FiftyOne exports it."""
    if isinstance(document, list):
        return document
    if is_labels and isinstance(labels := document.get("labels"), dict):
        classes = {str(index): name for index, name in enumerate(document.get("classes") or ())}
        labels = {item: each.get("label") if isinstance(each, dict) else each for item, each in labels.items()}
        return [{"id": item, "label": classes.get(str(each), each)} for item, each in labels.items()]
    if any(isinstance(value, list) for value in document.values()) or all(
        isinstance(value, dict) for value in document.values()
    ):
        raise BadData("The JSON document is not a list of rows. Save an object a line, as JSON Lines.")
    if is_labels and not any(key.casefold() in LABEL_NAMES for key in document):
        return [{"id": item, "label": label} for item, label in document.items()]
    return [document]


def _fields(record: Any, skipped: set[str]) -> Iterator[tuple[str, str | None]]:
    """Columns and their cells. A list of one stands for its item, and one of words for `red;blue`."""
    waiting = [("", record)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict):
            waiting += [(f"{name}.{key}" if name else key, each) for key, each in reversed(value.items())]
        elif not isinstance(value, list):
            text = value if value is None or isinstance(value, str) else str(value).lower().removesuffix(".0")
            yield name, text and storable(text)
        elif len(value) == 1:
            waiting.append((name, value[0]))
        elif not all(isinstance(each, str) for each in value):
            skipped.add(name)
        elif value:
            yield name, storable(";".join(value))
