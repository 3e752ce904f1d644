"""Everything about one cell of a job. A job without a grid is one cell."""

from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from api.pages import charts
from api.pages.mistakes import Mistakes, mistakes
from core.data.folder import Folder
from core.plan import Json
from core.specs.diagnostics import Diagnostics, Elbow, Point, Scatter
from core.specs.results import Interval
from core.validation.metrics import wilson
from store import files, runs, summaries
from store.summaries import CellResult, CellRuns
from store.tables import CellRow, DatasetRow, HistoryRow, Run

_LISTED_RUNS = 50
_CURVES = 5


@dataclass(frozen=True)
class Details:
    cell: CellRuns
    spec: Json
    result: CellResult
    baseline_interval: Interval | None
    source: DatasetRow
    tested_on: DatasetRow
    """The dataset that the test rows come from: the target, if there is one."""
    runs: list[Run]
    """The first few."""
    shown: Run | None
    """The first that succeeded. Its counts and diagnostics stand for all."""
    mistakes: Mistakes | None
    curves: dict[str, charts.Chart | None]
    """By training figure."""


def details(session: Session, job_id: str, index: int) -> Details:
    cell = summaries.cell(session, job_id, index)
    first_seed = (Run.job_id == job_id, Run.cell == index, Run.seed.in_(list(cell.seeds)[:1]))
    classes = [tally for _, tallies in runs.pooled_tallies(session, *first_seed) for tally in tallies]
    result, tested = summaries.result(cell, classes), sum(each.test_size for each in classes)
    baseline = cell.spread("baseline_accuracy").mean
    listed = list(
        session.scalars(select(Run).filter_by(job_id=job_id, cell=index).order_by(Run.id).limit(_LISTED_RUNS))
    )
    task = listed[0].task
    return Details(
        cell=cell,
        spec=session.get_one(CellRow, (job_id, index)).spec,
        result=result,
        baseline_interval=None if baseline is None else wilson(baseline * tested, tested),
        source=session.get_one(DatasetRow, task.dataset_id),
        tested_on=session.get_one(DatasetRow, task.target_id or task.dataset_id),
        runs=listed,
        shown=next((session.get(Run, run.id) for run in cell.runs if run.state == "succeeded"), None),
        mistakes=mistakes(session, cell, len(classes)) if tested else None,
        curves=_curves(session, [run for run in listed if run.kind != "refit"][:_CURVES]),
    )


def _curves(session: Session, drawn: list[Run]) -> dict[str, charts.Chart | None]:
    names = {run.id: f"seed {run.seed}" + ("" if run.fold is None else f", fold {run.fold}") for run in drawn}
    history = select(HistoryRow).where(HistoryRow.run_id.in_(names)).order_by(HistoryRow.run_id, HistoryRow.step)
    series: dict[str, dict[str, list[Point]]] = defaultdict(lambda: defaultdict(list))
    for row in session.scalars(history):
        for figure, value in row.values.items():
            series[figure][names[row.run_id]].append((row.epoch, value))
    return {figure: charts.chart(series[figure]) for figure in sorted(series, key=lambda name: (name != "loss", name))}


def diagnostics(storage: Folder, run: Run | None) -> Diagnostics:
    """Runs from before diagnostics were kept have none."""
    path = run and (storage / files.of_attempt(run.task)).path(files.DIAGNOSTICS)
    return Diagnostics.model_validate_json(path.read_bytes()) if path and path.exists() else Diagnostics()


def elbow_chart(elbow: Elbow) -> charts.Chart:
    points = [(count, 100 * value) for count, value in enumerate(elbow.values, 1)]
    return charts.Chart(charts.counts(len(points)), charts.numbers([0, 100 * max(elbow.values)]), {"curve": points})


def domain_chart(scatter: Scatter) -> charts.Chart:
    axis = charts.Axis(-1.05, 1.05, {})
    return charts.Chart(axis, axis, {"source": scatter.source, "target": scatter.target})
