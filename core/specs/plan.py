"""From a job's spec to its cells and runs."""

import copy
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import JsonValue, ValidationError

from core.errors import BadSpec
from core.specs.experiment import JOB_FIELDS, MAX_RUNS, ExperimentSpec, Grid, SummaryOf
from core.specs.faults import faults
from core.specs.methods import MethodSpec, parse_spec

Json = dict[str, Any]
RunKind = Literal["evaluate", "refit"]


@dataclass(frozen=True)
class Slot:
    """One run of a cell."""

    seed: int = 0
    fold: int | None = None
    kind: RunKind = "evaluate"


@dataclass(frozen=True)
class Cell:
    params: dict[str, JsonValue]
    spec: MethodSpec
    """Resolved."""

    @property
    def folds(self) -> int:
        return self.spec.split.folds or 1

    def slots(self, seeds: Sequence[int], *, refit: bool = True) -> list[Slot]:
        slots = [Slot(seed, fold if self.folds > 1 else None) for seed in seeds for fold in range(self.folds)]
        return [*slots, Slot(seeds[0], kind="refit")] if refit and self.spec.split.refit else slots


@dataclass(frozen=True)
class Plan:
    spec: Json
    """What was submitted, plus every default that all cells agree on. Submitted again, it gives the same cells."""
    cells: list[Cell]
    runs: int


def plan(spec: MethodSpec, summary_of: SummaryOf) -> Plan:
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


def run_spec(spec: MethodSpec) -> Json:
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
