"""A job's results: the folds of a seed are pooled, then each figure is averaged over the seeds."""

from collections import defaultdict
from dataclasses import dataclass, field

from pydantic import JsonValue
from sqlalchemy import select
from sqlalchemy.orm import Session

from core.errors import BadSpec
from core.specs.base import Record
from core.specs.results import AdaptationScores, ClusterMetrics, Scores, Spread
from core.validation.metrics import cluster_metrics, remarks, scores, spread
from store import runs
from store.tables import CellRow, Run, Task

_MOST_NOTES = 10


class CellResult(Record):
    params: dict[str, JsonValue]
    runs: list[str]
    """The runs that are scored; a refit is not among them."""
    model: str | None
    """The refit if there is one, else the first run; null until it has succeeded. Never chosen by accuracy."""
    n: int
    """Seeds whose folds have all succeeded. Only they count."""
    failed: int
    notes: list[str]
    accuracy: Spread
    balanced_accuracy: Spread
    macro_precision: Spread
    macro_recall: Spread
    macro_f1: Spread
    baseline_accuracy: Spread
    baseline_balanced_accuracy: Spread
    majority_accuracy: Spread
    train_coverage: Spread
    test_coverage: Spread
    source_accuracy: Spread
    baseline_source_accuracy: Spread
    proxy_a_distance_before: Spread
    proxy_a_distance_after: Spread
    reverse_validation_accuracy: Spread


@dataclass
class _Cell:
    runs: list[Run] = field(default_factory=list)
    refit: Run | None = None

    @property
    def seeds(self) -> dict[int, list[Run]]:
        """The folds of each complete seed. A partial one would be a different, unpaired test set."""
        folds = defaultdict(list)
        for run in self.runs:
            folds[run.seed].append(run)
        return {seed: each for seed, each in folds.items() if all(run.task.state == "succeeded" for run in each)}


def _cells(session: Session, job_id: str, only: int | None = None) -> dict[int, _Cell]:
    query = select(Run).where(Run.job_id == job_id).order_by(Run.id)
    cells: dict[int, _Cell] = defaultdict(_Cell)
    for run in session.scalars(query if only is None else query.where(Run.cell == only)):
        if run.kind == "refit":
            cells[run.cell].refit = run
        else:
            cells[run.cell].runs.append(run)
    return cells


def results(session: Session, job_id: str) -> list[CellResult]:
    cells, pooled = _cells(session, job_id), runs.pooled_tallies(session, job_id)
    grid = select(CellRow.cell, CellRow.params).where(CellRow.job_id == job_id).order_by(CellRow.cell)
    summaries = []
    for index, params in session.execute(grid):
        cell = cells[index]
        seeds, model = cell.seeds, cell.refit or cell.runs[0]
        per_seed = [scores(pooled[index, seed]) for seed in seeds]
        figures = {name: spread(getattr(each, name) for each in per_seed) for name in Scores.model_fields}
        means = Scores(**{name: figure.mean for name, figure in figures.items()})
        for name in ("train_coverage", "test_coverage", *AdaptationScores.model_fields):
            figures[name] = spread(spread(getattr(run, name) for run in folds).mean for folds in seeds.values())
        tasks: list[Task] = [run.task for run in cell.runs]
        adapted = any(run.adapted for run in cell.runs)
        notes = remarks(means, pooled[index, next(iter(seeds))], adapted=adapted) if seeds else []
        notes += list(dict.fromkeys(note for task in tasks for note in task.notes))[:_MOST_NOTES]
        summaries.append(
            CellResult(
                params=params,
                runs=[task.id for task in tasks],
                model=model.id if model.task.state == "succeeded" else None,
                n=len(seeds),
                failed=sum(task.state == "failed" for task in tasks),
                notes=notes,
                **figures,
            )
        )
    return summaries


def clusters(session: Session, job_id: str, index: int) -> list[ClusterMetrics]:
    if not (cell := _cells(session, job_id, index).get(index)):
        raise BadSpec("cell", "must be a position in the job's `results.cells`, counted from 0")
    seeds = cell.seeds
    return cluster_metrics(
        runs.cluster_tallies(session, [run.id for each in seeds.values() for run in each]), len(seeds)
    )
