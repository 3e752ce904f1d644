"""A job's spec, from a file and from `--set`."""

import json
from contextlib import suppress
from typing import Annotated, BinaryIO

import typer

from cli.arguments import an_id
from cli.client import Json
from core.errors import Failure

Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set", "-s", metavar="FIELD=VALUE", help="Set a field of the spec: labels.budget=100, or 'seeds=[0, 1, 2]'."
    ),
]


def read_spec(file: BinaryIO) -> Json:
    try:
        spec = json.load(file)
    except (ValueError, RecursionError) as error:
        cure = "" if file.name.endswith((".json", "<stdin>")) else "\nFor a file of data, use `fewlabel train`."
        raise Failure(f"{file.name} is not valid JSON: {error}{cure}") from None
    if not isinstance(spec, dict):
        raise Failure(f'{file.name} must hold a JSON object, such as {{"dataset": "iris"}}.')
    return spec


def assigned(spec: Json, assignments: list[str] | None) -> Json:
    """`spec` with each FIELD=VALUE applied. A value is JSON where it reads as JSON, and else text."""
    for assignment in assignments or ():
        field, equals, value = assignment.partition("=")
        if not equals:
            raise typer.BadParameter(f"{assignment!r} must be FIELD=VALUE.", param_hint="--set")
        with suppress(ValueError):
            value = json.loads(value)
        if field in ("dataset", "target") and isinstance(value, str):
            an_id(value)
        # The keys of a grid hold dots of their own, so only the first dot descends.
        parent, dot, name = field.partition(".")
        inner = spec.get(parent) or {}
        if dot and not isinstance(inner, dict):
            raise typer.BadParameter(f"{parent!r} has no fields in this spec; set it as a whole.", param_hint="--set")
        spec = spec | {parent: inner | {name: value} if dot else value}
    return spec
