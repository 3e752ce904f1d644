"""Writes spec-reference.md from the spec models: `python docs/spec_reference.py`."""

import json
from collections.abc import Iterator
from pathlib import Path

from core.methods.registry import METHODS
from core.plan import Json
from core.specs.base import Spec
from core.specs.experiment import ExperimentSpec
from core.specs.neural import NeuralSpec
from core.specs.selection import SelectionSpec

PAGE = Path(__file__).with_name("spec-reference.md")

_INTRODUCTION = """\
# Spec reference

Every field of a job and of a selection. [Specs](specs.md) explains how they work together. A field with no default
here may be left out: its value then follows from the data and the other fields, and `fewlabel run --dry-run` shows it.

`python docs/spec_reference.py` writes this page from the models in `core/specs/`.
"""
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_NOUNS = {"boolean": "`true`, `false`", "string": "text"}


def reference() -> str:
    return "\n".join([_INTRODUCTION, *_sections()])


def _sections() -> Iterator[str]:
    shared, neural = _fields(ExperimentSpec), _fields(NeuralSpec)
    method = {"enum": list(METHODS), "default": next(iter(METHODS)), "description": "Each has more fields, below."}
    yield _section("Every job", ExperimentSpec, shared | {"method": method})
    for name, field in ExperimentSpec.model_fields.items():
        if isinstance(field.default, Spec):
            yield _section(f"`{name}`", type(field.default), _fields(type(field.default)))
    yield _section("Neural methods", NeuralSpec, _added(neural, shared))
    for name, model in ((name, method.spec) for name, method in METHODS.items()):
        is_neural = issubclass(model, NeuralSpec)
        section = _section(f"`{name}`", model, _added(_fields(model), neural if is_neural else shared))
        yield section + ("\nIt also takes the fields of [neural methods](#neural-methods).\n" if is_neural else "")
    yield _section("Selections", SelectionSpec, _fields(SelectionSpec))


def _fields(model: type[Spec]) -> dict[str, Json]:
    """The JSON schema of each field."""
    schema = model.model_json_schema()
    required = schema.get("required", [])
    return {name: field | {"required": name in required} for name, field in schema["properties"].items()}


def _added(fields: dict[str, Json], inherited: dict[str, Json]) -> dict[str, Json]:
    return {name: field for name, field in fields.items() if name != "method" and field != inherited.get(name)}


def _section(title: str, model: type[Spec], fields: dict[str, Json]) -> str:
    about = model.model_json_schema().get("description")
    head = [f"## {title}", "", *([about, ""] if about else []), "| Field | Values | Default | |", "|---|---|---|---|"]
    return "\n".join([*head, *(_row(name, field) for name, field in fields.items()), ""])


def _row(name: str, field: Json) -> str:
    if "$ref" in field:
        return f"| `{name}` | [object](#{name}) | | |"
    default = "required" if field.get("required") else "" if field.get("default") is None else _code(field["default"])
    meaning = " ".join(field.get("description", "").split()).replace("|", r"\|")
    return f"| `{name}` | {_values(field)} | {default} | {meaning} |"


def _values(schema: Json) -> str:
    match schema:
        case {"anyOf": options}:
            return "; or ".join(_values(option) for option in options if option != {"type": "null"})
        case {"enum": values}:
            return ", ".join(map(_code, values))
        case {"const": value}:
            return _code(value)
        case {"items": item}:
            return f"list of {_values(item)}"
    bounds = (f"{sign} {schema[key]:,.10g}" for key, sign in _BOUNDS.items() if key in schema)
    kind: str = schema["type"]
    return ", ".join([_NOUNS.get(kind, kind), *bounds])


def _code(value: object) -> str:
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
