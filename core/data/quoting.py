"""Users' text in notes and messages: short, and fit for any database."""

import re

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
