"""Tables as CSV and Markdown. Whatever a name holds, it comes out as plain text."""

import html
import re
from collections.abc import Sequence

import polars as pl

from api.tables.figures import entry, title
from api.tables.pivot import Pivot, PivotTable, Values, as_text, grid_keys
from core.data.csv_out import csv_bytes
from core.specs.results import METRICS
from store.summaries import CellRuns

# An underscore inside a word never starts emphasis, so `reverse_kl` can stay readable.
_MARKDOWN = re.compile(r"[\\`*\[\]|~$#{}]|(?<![^\W_])_|_(?![^\W_])")


def flat_csv(cells: Sequence[CellRuns]) -> bytes:
    """A row per cell, with the mean and standard deviation of every figure as numbers."""
    rows = []
    for cell in cells:
        row: dict[str, object] = {key: as_text(value) for key, value in cell.params.items()}
        row |= {"n": len(cell.seeds), "failed": cell.count("failed")}
        for name in METRICS:
            row |= {f"{name}_{part}": value for part, value in cell.spread(name)}
        rows.append(row)
    keys = grid_keys(cells)
    return csv_bytes(pl.DataFrame(rows, infer_schema_length=None).select(*keys, pl.exclude(keys)))


def csv(pivot: Pivot, metric: str) -> bytes:
    """One rectangle: the keys that tell sheets apart lead each row. Figures are fractions, as in JSON."""
    columns = list(dict.fromkeys(column for sheet in pivot.sheets for column in sheet.columns))
    header = [*pivot.sheets[0].where, *pivot.rows, *(", ".join(column) or metric for column in columns)]
    rows = [
        [text or None for text in (*sheet.where.values(), *row)]
        for sheet in pivot.sheets
        for row in _body(sheet, columns, metric, percent=False)
    ]
    return csv_bytes(pl.DataFrame(rows, schema=dict.fromkeys(header, pl.String), orient="row"))


def markdown(pivot: Pivot, metric: str, name: str | None) -> str:
    def escaped(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", html.escape(one_line(text), quote=False))

    def table(sheet: PivotTable) -> str:
        header, *body = ([*map(escaped, row)] for row in text_rows(pivot, sheet, metric))
        rule = [":--"] * len(pivot.rows) + ["--:"] * len(sheet.columns)
        lines = "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *body))
        return f"{escaped(caption(pivot, sheet, metric, name))}\n\n{lines}"

    return "\n".join(map(table, pivot.sheets))


def one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text)


def caption(pivot: Pivot, sheet: PivotTable, metric: str, name: str | None) -> str:
    """It starts with our own words, so that no name can open a list or a heading."""
    subject = f" of {name}" if name else ""
    where = "".join(f", {key} = {value}" for key, value in sheet.where.items())
    across = f" Columns: {', '.join(pivot.columns)}." if pivot.columns else ""
    return f"{title(metric)}{subject}{where}: mean ± standard deviation over n seeds.{across}"


def text_rows(pivot: Pivot, sheet: PivotTable, metric: str) -> list[list[str]]:
    """The header, then the body, for people to read."""
    header = [*pivot.rows, *(", ".join(column) or title(metric) for column in sheet.columns)]
    return [header, *_body(sheet, sheet.columns, metric, percent=METRICS[metric].percent)]


def _body(sheet: PivotTable, columns: list[Values], metric: str, *, percent: bool) -> list[list[str]]:
    """A place that the grid does not cover stays empty."""

    def text(row: Values, column: Values) -> str:
        cell = sheet.cells.get((row, column))
        return entry(cell, metric, percent=percent) if cell else ""

    return [[*row, *(text(row, column) for column in columns)] for row in sheet.rows]
