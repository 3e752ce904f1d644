"""Remarks and progress, on standard error. They hold users' text, so none passes on markup or a control character."""

import json
import re
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

# Control characters, the marks that reorder a line, and the surrogates of a file name that is not UTF-8.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(value: object) -> str:
    """One harmless line: text as it is, and anything else as JSON."""
    return _UNSAFE.sub(" ", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def remark(line: str) -> None:
    print(plain(line), file=sys.stderr, flush=True)


def progress_bars(wanted: bool) -> "Progress":
    """They are drawn on a terminal only."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    return Progress(*columns, console=Console(stderr=True), disable=not (wanted and sys.stderr.isatty()))
