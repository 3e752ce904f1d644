"""A job's results: the folds of a seed are pooled, then each figure is averaged over the seeds."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from pydantic import JsonValue, create_model
from sqlalchemy import select
from sqlalchemy.orm import Session

from core.errors import BadSpec
from core.specs.base import Record
from core.specs.results import METRICS, ClassTally, ClusterMetrics, Interval, Scores, Spread
from core.validation.metrics import cluster_metrics, remarks, scores, spread, wilson
from store import runs
from store.runs import RunFigures
from store.tables import OPEN, CellRow, Run, State

_MOST_NOTES = 10


class _CellFacts(Record):
    params: dict[str, JsonValue]
    runs: list[str]
    """The runs that are scored; a refit is not among them."""
    model: str | None
    """The refit if there is one, else the first run; null until it has succeeded. Never chosen by accuracy."""
    n: int
    """Seeds whose folds have all succeeded. Only they count."""
    failed: int
    cancelled: int
    unfinished: int
    """Runs that are queued or running."""
    notes: list[str]
    accuracy_interval: Interval | None
    """95% Wilson interval of the mean. Seeds test the same rows again, so they do not narrow it."""


if TYPE_CHECKING:
    CellResult = _CellFacts
else:
    CellResult = create_model("CellResult", __base__=_CellFacts, **dict.fromkeys(METRICS, Spread))


@dataclass(frozen=True)
class CellRuns:
    """A grid point with its runs. Figures are worked out on demand, as a table of a large grid needs only one."""

    index: int
    params: dict[str, JsonValue]
    runs: list[RunFigures]
    refit: RunFigures | None
    pooled: dict[int, Scores]
    """By seed, where a seed has several folds."""

    @cached_property
    def seeds(self) -> dict[int, list[RunFigures]]:
        """The folds of each complete seed. A partial one would be a different, unpaired test set."""
        folds = defaultdict(list)
        for run in self.runs:
            folds[run.seed].append(run)
        return {seed: each for seed, each in folds.items() if all(run.state == "succeeded" for run in each)}

    @property
    def counted(self) -> list[str]:
        """The runs of the complete seeds."""
        return [run.id for folds in self.seeds.values() for run in folds]

    def count(self, *states: State) -> int:
        return sum(run.state in states for run in self.runs)

    def per_seed(self, figure: str) -> list[float | None]:
        if self.pooled and figure in Scores.model_fields:
            return [getattr(self.pooled[seed], figure) for seed in self.seeds]
        return [
            spread(run.figures[figure] for run in folds).mean if folds[1:] else folds[0].figures[figure]
            for folds in self.seeds.values()
        ]

    def n(self, figure: str) -> int:
        """How many seeds have this figure."""
        return sum(value is not None for value in self.per_seed(figure))

    def spread(self, figure: str) -> Spread:
        return spread(self.per_seed(figure))


def cells(session: Session, job_id: str, only: int | None = None) -> list[CellRuns]:
    """In the order of the grid."""
    wanted = [Run.job_id == job_id] + ([] if only is None else [Run.cell == only])
    outcomes = runs.outcomes(session, *wanted)
    pooled: dict[int, dict[int, Scores]] = defaultdict(dict)
    for (index, seed), tallies in runs.pooled_tallies(session, *wanted, Run.fold.is_not(None)):
        pooled[index][seed] = scores(tallies)
    grid = select(CellRow.cell, CellRow.params).where(CellRow.job_id == job_id).order_by(CellRow.cell)
    return [
        CellRuns(
            index,
            params,
            [run for run in outcomes[index] if run.kind != "refit"],
            next((run for run in outcomes[index] if run.kind == "refit"), None),
            pooled[index],
        )
        for index, params in session.execute(grid if only is None else grid.where(CellRow.cell == only))
    ]


def cell(session: Session, job_id: str, index: int) -> CellRuns:
    if not (found := cells(session, job_id, index)):
        raise BadSpec("cell", "must be a position in the job's `results.cells`, counted from 0")
    return found[0]


def results(session: Session, job_id: str) -> list[CellResult]:
    grid = cells(session, job_id)
    first = {each.index: next(iter(each.seeds), None) for each in grid}
    tallies = runs.pooled_tallies(session, Run.job_id == job_id, Run.seed.in_(set(first.values())))
    found = {index: result(grid[index], classes) for (index, seed), classes in tallies if seed == first[index]}
    return [found.get(each.index) or result(each, []) for each in grid]


def result(cell: CellRuns, classes: list[ClassTally]) -> CellResult:
    """`classes` are the tallies of one complete seed, which say how many rows a seed tests."""
    figures = {name: cell.spread(name) for name in METRICS}
    means = Scores(**{name: figures[name].mean for name in Scores.model_fields})
    notes = remarks(means, classes, adapted=any(run.adapted for run in cell.runs)) if cell.seeds else []
    model, tested = cell.refit or cell.runs[0], sum(each.test_size for each in classes)
    return CellResult(
        params=cell.params,
        runs=[run.id for run in cell.runs],
        model=model.id if model.state == "succeeded" else None,
        n=len(cell.seeds),
        failed=cell.count("failed"),
        cancelled=cell.count("cancelled"),
        unfinished=cell.count(*OPEN),
        notes=notes + _notes_of_runs(cell),
        accuracy_interval=None if means.accuracy is None else wilson(means.accuracy * tested, tested),
        **figures,
    )


def _notes_of_runs(cell: CellRuns) -> list[str]:
    """Commonest first. One that only some runs have says so, lest it be read as true of the pooled figures."""
    ended = [run for run in cell.runs if run.state == "succeeded"]
    counts = Counter(note for run in ended for note in dict.fromkeys(run.notes))
    return [
        note if count == len(ended) else f"In {count:,} of {len(ended):,} runs: {note}"
        for note, count in counts.most_common(_MOST_NOTES)
    ]


def clusters(session: Session, cell: CellRuns) -> list[ClusterMetrics]:
    return cluster_metrics(runs.cluster_tallies(session, cell.counted), len(cell.seeds))
