"""All that the commands print. Answers go to standard output and remarks to standard error.

Names, labels and messages hold users' text, so nothing here reads markup or passes on a control character.
"""

import json
import re
import sys
from collections.abc import Iterable

import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table

# Control characters, the marks that reorder a line, and the surrogates of a file name that is not UTF-8.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UNLIMITED = 10_000


def plain(value: object) -> str:
    """One harmless line: text as it is, and anything else as JSON."""
    return _UNSAFE.sub(" ", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def answer(line: str) -> None:
    typer.echo(plain(line))


def remark(line: str) -> None:
    typer.echo(plain(line), err=True)


def document(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def table(headers: Iterable[str], rows: Iterable[Iterable[object]], title: str | None = None) -> None:
    """On a terminal long cells wrap, but ids stay whole. In a pipe every row is one line."""
    columns = (Column(plain(header), overflow="fold", no_wrap=header == "id") for header in headers)
    grid = Table(*columns, title=title, title_justify="left", box=box.SIMPLE_HEAD, collapse_padding=True)
    for row in rows:
        grid.add_row(*map(plain, row))
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else _UNLIMITED).print(grid)


def progress_bars() -> Progress:
    """They are drawn on a terminal only."""
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    return Progress(*columns, console=Console(stderr=True), disable=not sys.stderr.isatty())
