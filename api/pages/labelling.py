"""The page on which a selection's items are labelled."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from sqlalchemy.orm import Session

from api.dependencies import Owner, Service
from api.pages.render import page
from api.routes.items import row_values
from core.data.inputs import Table
from core.plan import Json
from store import access, datasets, selections, workers
from store.access import Forbidden
from store.lookup import find_task
from store.tables import DatasetRow

router = APIRouter(prefix="/selections", tags=["selections"])

_PER_PART = 200
_MOST_COLUMNS = 60
_FOR_PEOPLE = ("id", "text")


@dataclass(frozen=True)
class _Card:
    id: str
    audit: bool
    label: str | None
    values: dict[str, float | str | None] | None
    """A table row's first columns."""


def _readable(table: Table) -> Table:
    """The first columns, with the ids and free text that no model uses: a person may need just those."""
    columns = [
        each.model_copy(update={"set_aside": None}) if each.set_aside in _FOR_PEOPLE else each
        for each in table.columns[:_MOST_COLUMNS]
    ]
    return Table(tuple(columns), table.values[:, :_MOST_COLUMNS])


def _why_read_only(session: Session, dataset: DatasetRow, caller: str) -> str | None:
    try:
        access.require(session, dataset, caller, "labeller")
    except Forbidden as refusal:
        return str(refusal)
    return None


@router.get("/{id}/page", response_class=HTMLResponse)
def get_labelling_page(
    id: str,
    service: Service,
    caller: Owner,
    part: Annotated[int | None, Query(ge=1, description="By default the first with an unlabelled item.")] = None,
) -> HTMLResponse:
    """A page on which to label the items from the keyboard, in parts of 200. It saves as you go."""
    with service.database.read() as session:
        task = find_task(session, id, "selection")
        listing = session.get_one(DatasetRow, task.dataset_id)
        about: Json = {"selection": task, "dataset": listing, "read_only": _why_read_only(session, listing, caller)}
        if task.state != "succeeded":
            return page("choosing", caller, waiting=workers.why_task_waits(session, task), **about)
        chosen, pinned = selections.items(session, id), datasets.pin(session, task.dataset_id)
    dataset = pinned.open(service.storage)
    labels = dataset.labels.names(np.array([item.row for item in chosen], int))

    parts = -(-len(chosen) // _PER_PART)
    part = min(part or 1 + (labels.index(None) // _PER_PART if None in labels else 0), parts)
    shown = slice((part - 1) * _PER_PART, part * _PER_PART)
    table = _readable(dataset.inputs) if isinstance(dataset.inputs, Table) else None
    items = [
        _Card(item.id, item.audit, label, None if table is None else row_values(table, item.row))
        for item, label in zip(chosen[shown], labels[shown], strict=True)
    ]
    state = {
        "url": f"/v1/datasets/{pinned.id}/labels?selection={id}",
        "classes": dataset.labels.classes,
        "items": [{"id": item.id, "label": item.label} for item in items],
        "labelledElsewhere": sum(map(bool, labels)) - sum(map(bool, labels[shown])),
    }
    about["columns"] = len(dataset.inputs.columns) if isinstance(dataset.inputs, Table) else 0
    return page("labelling", caller, items=items, state=state, total=len(chosen), part=part, parts=parts, **about)
