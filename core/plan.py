"""From a job's spec to its cells and runs."""

import copy
import hashlib
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import JsonValue, ValidationError

from core.errors import BadSpec
from core.methods.registry import METHODS, parse_spec
from core.specs.base import ID_PATTERN
from core.specs.experiment import JOB_FIELDS, MAX_RUNS, ExperimentSpec, Grid, SummaryOf

Json = dict[str, Any]
RunKind = Literal["evaluate", "refit"]
# Pydantic also puts the member of a union that it tried into an error's location.
_UNION_MEMBER = re.compile(r".*\[.*|constrained-\w+|str|int|float")


@dataclass(frozen=True)
class RunKey:
    """One run of a cell."""

    seed: int = 0
    fold: int | None = None
    kind: RunKind = "evaluate"


@dataclass(frozen=True)
class Cell:
    params: dict[str, JsonValue]
    spec: ExperimentSpec
    """Resolved."""

    @property
    def folds(self) -> int:
        return self.spec.split.folds or 1

    def run_keys(self, seeds: Sequence[int], *, refit: bool = True) -> list[RunKey]:
        run_keys = [RunKey(seed, fold if self.folds > 1 else None) for seed in seeds for fold in range(self.folds)]
        return [*run_keys, RunKey(seeds[0], kind="refit")] if refit and self.spec.split.refit else run_keys


@dataclass(frozen=True)
class Plan:
    spec: Json
    """What was submitted, plus every default that all cells agree on. Submitted again, it gives the same cells."""
    cells: list[Cell]
    runs: int


def plan(spec: ExperimentSpec, summary_of: SummaryOf) -> Plan:
    """Expand and resolve `spec`."""
    grids = spec.grid if isinstance(spec.grid, list) else [spec.grid or {}]
    check_run_count(len(spec.seeds) * sum(math.prod(map(len, grid.values())) for grid in grids))
    submitted = spec.model_dump(exclude_unset=True, exclude=JOB_FIELDS)
    cells = [_cell(submitted, params, summary_of) for grid in grids for params in _combinations(grid)]
    runs = check_run_count(sum(len(spec.seeds) * cell.folds + bool(cell.spec.split.refit) for cell in cells))

    resolved = [run_spec(cell.spec) for cell in cells]
    if len(set(map(repr, resolved))) < len(resolved):
        raise BadSpec("grid", "two cells are the same experiment; list each value once")
    # Another method may have a field of the same name that means something else.
    one_method = all(cell.spec.method == spec.method for cell in cells)
    fields = set((type(spec) if one_method else ExperimentSpec).model_fields) - JOB_FIELDS - {"method"}
    stored = {"method": spec.method} | submitted | _agreed(spec.model_dump(include=fields), submitted, resolved)
    return Plan({"name": spec.name} | stored | spec.model_dump(include=JOB_FIELDS), cells, runs)


def run_spec(spec: ExperimentSpec) -> Json:
    return spec.model_dump(exclude=JOB_FIELDS)


def check_run_count(runs: int, field: str = "grid") -> int:
    if runs > MAX_RUNS:
        reason = f"cells x seeds x folds make at least {min(runs, 10**12):,} runs, and a job takes at most"
        raise BadSpec(field, f"{reason} {MAX_RUNS:,}; split it into several jobs")
    return runs


def _combinations(grid: Grid) -> Iterator[dict[str, JsonValue]]:
    for key in grid.keys() & JOB_FIELDS:
        raise BadSpec(f"grid.{key}", "belongs to the job as a whole, so a grid cannot vary it")
    for key in grid:
        if (parent := key.partition(".")[0]) != key and parent in grid:
            raise BadSpec(f"grid.{key}", f"the grid sets all of '{parent}' too; vary the whole or its fields")
    return (dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values()))


def _cell(submitted: Json, params: dict[str, JsonValue], summary_of: SummaryOf) -> Cell:
    fields = copy.deepcopy(submitted)
    for key, value in params.items():
        *parents, name = key.split(".")
        target = fields
        for parent in parents:
            target = target.setdefault(parent, {})
            if not isinstance(target, dict):
                raise BadSpec(f"grid.{key}", f"'{parent}' has no fields of its own")
        target[name] = copy.deepcopy(value)
    try:
        try:
            spec = parse_spec(fields)
        except ValidationError as error:
            raise faults(error.errors())[0] from None
        return Cell(params, spec.resolved_among(summary_of))
    except BadSpec as fault:
        if not params:
            raise
        field = f"grid.{fault.field}" if any(key.startswith(fault.field) for key in params) else fault.field
        raise BadSpec(field, f"{fault.reason} (in the grid cell {str(params)[:200]})") from None


def _agreed(template: Json, submitted: Json, cells: list[Json]) -> Json:
    """The fields of `template` that every cell resolves alike, and of the others, those that were submitted."""
    agreed = {}
    for key, default in template.items():
        values = [cell[key] for cell in cells]
        if values.count(values[0]) == len(values):
            agreed[key] = values[0]
        # A split's defaults hang together: fixing some would change how `auto` resolves the rest.
        elif isinstance(default, dict) and key != "split":
            agreed[key] = _agreed(default, submitted.get(key, {}), values)
        elif key in submitted:
            agreed[key] = submitted[key]
    return agreed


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


def pack_key(spec: ExperimentSpec) -> str | None:
    """16 characters that resolved specs have in common if they may share a pack. None if the method never packs."""
    if not spec.free_in_pack:
        return None
    shared = spec.model_dump_json(exclude=JOB_FIELDS | spec.free_in_pack)
    return hashlib.blake2b(shared.encode(), digest_size=8).hexdigest()
