"""Runs: one grid cell, seed and fold each."""

from collections.abc import Sequence
from functools import partial

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse, PlainTextResponse
from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from api.dependencies import Service
from api.downloads import offers, predictions_file
from api.paging import Page, Paging
from api.polling import Resource, Wait, status
from core.data.prediction_table import split_csv
from core.plan import Json, RunKind
from core.specs.results import (
    Adaptation,
    ClassTally,
    ClusterMetrics,
    Counts,
    Coverages,
    Environment,
    HistoryPoint,
    RunMetrics,
    Seconds,
)
from core.validation.metrics import cluster_metrics, metrics, remarks
from store import files, runs
from store.lookup import Conflict, find, find_task, finished_task
from store.tables import HistoryRow, Job, Run

router = APIRouter(tags=["runs"])


class RunView(Resource):
    job: str
    kind: RunKind
    params: Json
    seed: int
    fold: int | None
    attempt: int
    notes: list[str]
    environment: Environment | None
    split_hash: str | None
    labels_hash: str | None
    counts: Counts | None
    seconds: Seconds | None
    metrics: RunMetrics | None
    """Null until it succeeds, and for a refit, which has only the figures about adaptation, if any."""
    spec: Json


def _view(run: Run, classes: list[ClassTally]) -> RunView:
    figures = metrics(classes, Coverages.model_validate(run)) if classes or run.adapted else None
    copied = ("id", "kind", "seed", "fold", "environment", "split_hash", "labels_hash", "counts", "seconds")
    return RunView(
        **{name: getattr(run, name) for name in copied},
        **status(run.task),
        job=run.job_id,
        params=run.grid_cell.params,
        attempt=run.task.attempt,
        notes=(remarks(figures, classes, adapted=run.adapted) if figures and classes else []) + run.task.notes,
        metrics=RunMetrics(**dict(figures), **dict(Adaptation.model_validate(run))) if figures else None,
        spec=run.grid_cell.spec,
    )


def _show_all(session: Session, rows: Sequence[Run]) -> list[RunView]:
    tallies = runs.class_tallies(session, [run.id for run in rows if run.task.state == "succeeded"])
    return [_view(run, tallies[run.id]) for run in rows]


def _find(session: Session, id: str) -> Run:
    return find(session, Run, id, "run", options=[joinedload(Run.grid_cell)])


@router.get("/jobs/{id}/runs")
def list_runs(id: str, service: Service, paging: Paging) -> Page[RunView]:
    """A job's runs, in the order they were queued."""
    with service.database.read() as session:
        query = select(Run).where(Run.job_id == find(session, Job, id, "job").id).options(joinedload(Run.grid_cell))
        return paging.by_id(session, query, Run.id, partial(_show_all, session), newest_first=False, checked=True)


@router.get("/runs/{id}")
async def get_run(id: str, service: Service, wait: Wait = 0) -> RunView:
    return await service.watcher.settled(lambda session: _show_all(session, [_find(session, id)])[0], wait)


@router.get("/runs/{id}/clusters")
def get_run_clusters(id: str, service: Service, paging: Paging) -> Page[ClusterMetrics]:
    """Weakest first, by the upper end of the recall interval. Empty until the run succeeds."""
    with service.database.read() as session:
        return paging.by_position(cluster_metrics(runs.cluster_tallies(session, [_find(session, id).id])))


@router.get("/runs/{id}/history")
def get_history(id: str, service: Service, paging: Paging) -> Page[HistoryPoint]:
    """The learning curve so far. Only neural methods have one."""
    with service.database.read() as session:
        rows = session.scalars(select(HistoryRow).filter_by(run_id=_find(session, id).id).order_by(HistoryRow.step))
        return paging.by_position([HistoryPoint.model_validate(row) for row in rows])


@router.get("/runs/{id}/predictions", response_class=Response, responses=offers("text/csv"))
def get_run_predictions(id: str, service: Service) -> Response:
    """A row for every item, in the dataset's order: id, label, predicted, confidence, role, a score per class."""
    return predictions_file(service, id, "run")


@router.get("/runs/{id}/split", response_class=Response, responses=offers("text/csv"))
def get_run_split(id: str, service: Service) -> Response:
    """A row for every item, for use in other training code: id, label, cluster, side, role, repeats."""
    return predictions_file(service, id, "run", split_csv, "-split")


@router.get("/runs/{id}/model", response_class=Response, responses=offers("application/zip"))
def get_model(id: str, service: Service) -> Response:
    """A zip of JSON and safetensors, for `fewlabel predict`."""
    with service.database.read() as session:
        task = finished_task(session, id, "run")
    path = (service.storage / files.of_attempt(task)).path(files.MODEL)
    return FileResponse(path, media_type="application/zip", filename=f"{id}.zip", stat_result=path.stat())


@router.get("/runs/{id}/traceback", response_class=PlainTextResponse)
def get_traceback(id: str, service: Service) -> str:
    """Of the exception behind the last failure or loss. Only for the run's owner and the administrator."""
    with service.database.read() as session:
        task = find_task(session, id, "run")
        if task.traceback is None:
            raise Conflict(f"Run '{id}' has no traceback: no exception ended it. Its `state` and `error` say more.")
        return task.traceback
