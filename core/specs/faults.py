"""Pydantic's validation errors, as the fields that a user wrote."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from core.errors import BadSpec
from core.specs.base import ID_PATTERN
from core.specs.methods import METHODS

# Pydantic also puts the member of a union that it tried into an error's location.
_UNION_MEMBER = re.compile(r".*\[.*|constrained-\w+|str|int|float")


def faults(errors: Iterable[Mapping[str, Any]]) -> list[BadSpec]:
    """One fault per field; where a field takes several forms, the reasons are joined."""
    reasons: dict[str, list[str]] = {}
    for error in errors:
        path = [str(part) for part in error["loc"]]
        if len(path) > 1 and path[0] in ("body", "query", "header", "path"):
            del path[0]
        if path and path[0] in METHODS:
            del path[0]
        reason = error["msg"].removeprefix("Value error, ")
        match error["type"]:
            case "unknown_field":
                path.append(error["ctx"]["field"])
            case "union_tag_invalid":
                path, reason = ["method"], f"Input should be one of {error['ctx']['expected_tags']}"
            case "string_pattern_mismatch" if error["ctx"]["pattern"] == ID_PATTERN:
                reason = "must be an id from this server or a built-in dataset's name; upload a file to get its id"
            case "json_invalid":
                path, reason = (
                    [],
                    f"not valid JSON: {error['ctx']['error']}" + "".join(f" at character {at}" for at in path),
                )
        field = ".".join(part[:100] for part in path if not _UNION_MEMBER.fullmatch(part))
        reasons.setdefault(field or "body", []).append(reason)
    return [BadSpec(field, ", or: ".join(dict.fromkeys(each))) for field, each in reasons.items()]
