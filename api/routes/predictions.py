"""Predictions: a trained model applied to a dataset."""

from datetime import datetime
from functools import partial

from fastapi import APIRouter, Response
from sqlalchemy import select
from sqlalchemy.orm import Session

from api.dependencies import Owner, Service, Wake
from api.downloads import offers, predictions_file
from api.paging import Page, Paging
from api.polling import Resource, Wait, status
from core.specs.results import Metrics
from core.validation.metrics import metrics, remarks
from store import predictions, queue, workers
from store.lookup import find_task
from store.predictions import Findings, PredictionSpec
from store.tables import Task

router = APIRouter(prefix="/predictions", tags=["predictions"])


class PredictionView(Resource):
    run: str
    dataset: str
    owner: str
    created_at: datetime
    waiting: str | None
    """Why no live worker can take it."""
    notes: list[str]
    metrics: Metrics | None
    """On the dataset's labelled rows, less those that taught the model or that a policy chose."""
    proxy_a_distance: float | None
    """From the model's training data, from 0 (alike) to 2 (fully separable). Over 1, think of adapting."""


def _show(session: Session, id: str) -> PredictionView:
    task = find_task(session, id, "prediction")
    found = predictions.findings(session, id) if task.state == "succeeded" else Findings()
    classes, distance = found.classes, found.proxy_a_distance
    figures = metrics(classes) if classes else None
    notes = (remarks(figures, classes) if figures else []) + task.notes
    about = {"id": id, "owner": task.owner, "created_at": task.created_at, **status(task), **(task.spec or {})}
    waiting = workers.why_task_waits(session, task)
    return PredictionView(**about, waiting=waiting, notes=notes, metrics=figures, proxy_a_distance=distance)


@router.post("", status_code=202)
def submit_prediction(spec: PredictionSpec, service: Service, owner: Owner, wake: Wake) -> PredictionView:
    """Apply a run's model to a dataset. Columns are matched by name."""
    with service.database.write() as session:
        view = _show(session, predictions.submit(session, spec, owner))
    wake()
    return view


@router.get("")
def list_predictions(service: Service, paging: Paging) -> Page[PredictionView]:
    """Newest first."""
    with service.database.read() as session:
        query = select(Task).filter_by(kind="prediction")
        return paging.by_id(session, query, Task.id, lambda tasks: [_show(session, task.id) for task in tasks])


@router.get("/{id}")
async def get_prediction(id: str, service: Service, wait: Wait = 0) -> PredictionView:
    return await service.watcher.settled(partial(_show, id=id), wait)


@router.get("/{id}/rows", response_class=Response, responses=offers("text/csv"))
def get_prediction_rows(id: str, service: Service) -> Response:
    """The same columns as a run's predictions."""
    return predictions_file(service, id, "prediction")


@router.post("/{id}/cancel")
def cancel_prediction(id: str, service: Service) -> PredictionView:
    """One that has finished stays as it is."""
    with service.database.write() as session:
        queue.cancel(session, find_task(session, id, "prediction").id)
        session.expire_all()
        return _show(session, id)


@router.delete("/{id}", status_code=204)
def delete_prediction(id: str, service: Service) -> None:
    """Delete it with its scores, and stop it if it is running."""
    predictions.remove(service.database, service.storage, id, "prediction")
