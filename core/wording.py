"""Users' text in notes and messages: short, and fit for any database."""

import re
from collections.abc import Callable, Sequence
from typing import Any

_LONGEST = 100


def storable(text: str) -> str:
    """Without NUL and lone surrogates, which Postgres refuses."""
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def shortened(text: object) -> str:
    line = storable(str(text))
    return line if len(line) <= _LONGEST else f"{line[: _LONGEST // 2]}...{line[-_LONGEST // 2 :]}"


def quoted(text: object) -> str:
    return f"'{shortened(text)}'"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(names: Sequence[Any], most: int = 5, *, show: Callable[[Any], str] = quoted) -> str:
    """For a message: the first few, and how many more there are."""
    shown = ", ".join(map(show, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
