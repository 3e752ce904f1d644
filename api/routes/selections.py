"""Selections: which unlabelled items to label next."""

from functools import partial
from typing import Annotated

import polars as pl
from fastapi import APIRouter, Body, Response
from sqlalchemy.orm import Session

from api.dependencies import Owner, Service, Wake
from api.downloads import Format, csv_file, offers
from api.polling import Resource, Wait, status
from core.data.csv_out import csv_bytes
from core.plan import Json
from core.specs.base import Record
from core.specs.selection import SelectionSpec
from store import predictions, selections, workers
from store.lookup import find_task, require_success

router = APIRouter(prefix="/selections", tags=["selections"])


class SelectionItem(Record):
    id: str
    audit: bool
    """Drawn at random, so that its label can test a model."""


class SelectionView(Resource):
    dataset: str
    spec: Json
    waiting: str | None
    """Why no live worker can take it."""
    notes: list[str]
    items: list[SelectionItem]
    """Most useful first. Empty until it succeeds."""


def _show(session: Session, id: str) -> SelectionView:
    task = find_task(session, id, "selection")
    items = selections.items(session, id) if task.state == "succeeded" else []
    about = {"id": id, "dataset": task.dataset_id, "spec": task.spec, "notes": task.notes, **status(task)}
    return SelectionView(**about, waiting=workers.why_task_waits(session, task), items=items)


@router.post("", status_code=202)
def submit_selection(
    spec: Annotated[SelectionSpec, Body(examples=[{"dataset": "the id of an upload", "budget": 50}])],
    service: Service,
    owner: Owner,
    wake: Wake,
) -> SelectionView:
    """Choose `budget` unlabelled items, taking the labels so far into account."""
    with service.database.write() as session:
        view = _show(session, selections.submit(session, spec, owner))
    wake()
    return view


@router.get("/{id}", response_model=SelectionView, responses=offers("text/csv"))
async def get_selection(id: str, service: Service, format: Format = "json", wait: Wait = 0) -> SelectionView | Response:
    """The CSV has an empty `label` column: fill it in and post the file to the dataset's `/labels`."""
    view = await service.watcher.settled(partial(_show, id=id), wait)
    if format == "json":
        return view
    require_success("selection", id, view.state)
    rows = [(item.id, None, item.audit) for item in view.items]
    sheet = pl.DataFrame(rows, schema={"id": pl.String, "label": pl.String, "audit": pl.Boolean}, orient="row")
    return csv_file(csv_bytes(sheet), id)


@router.delete("/{id}", status_code=204)
def delete_selection(id: str, service: Service) -> None:
    """Labels that were given stay as they are. Later ones no longer count as chosen by this selection."""
    predictions.remove(service.database, service.storage, id, "selection")
