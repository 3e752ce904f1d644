"""A dataset's items and their images."""

import io
import math
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Depends, Query, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy.orm import Session

from api.dependencies import Owner, Service
from api.downloads import offers
from api.paging import Page, Paging
from api.polling import Resource, status
from core.arrays import Ints
from core.data.cells import CLOCK_DAY, date_text
from core.data.dataset import Dataset
from core.data.inputs import Column, Table
from core.data.label_versions import ItemIndex
from core.specs.base import Record
from store import broker, datasets
from store.lookup import Conflict, NotFound
from store.tables import Task

router = APIRouter(prefix="/datasets", tags=["datasets"])

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LOAD_SECONDS = 30


class Item(Record):
    id: str
    label: str | None
    part: Literal["train", "test"] | None
    """Its place in the dataset's own split, if there is one."""
    values: dict[str, float | str | None] | None
    """A table row's feature columns."""


async def _pinned(
    id: str,
    service: Service,
    owner: Owner,
    version: Annotated[int | None, Query(ge=1, lt=2**31, description="A label version; by default the newest.")] = None,
) -> datasets.Pinned:
    """The API reads stored files only, so a worker has to load a built-in dataset first."""

    def pin() -> tuple[datasets.Pinned, str | None]:
        with service.database.read() as session:
            pinned = datasets.pin(session, id, version)
        if Dataset.is_saved(service.storage / pinned.folder):
            return pinned, None
        with service.database.write() as session:
            loading = datasets.request_load(session, id, owner)
        broker.wake(service.celery)
        return pinned, loading

    pinned, loading = await run_in_threadpool(pin)
    if loading:

        def show(session: Session) -> Resource:
            return Resource(id=loading, **status(session.get_one(Task, loading)))

        load = await service.watcher.settled(show, _LOAD_SECONDS)
        if load.state != "succeeded":
            raise Conflict(load.error.message if load.error else f"No worker has loaded '{id}' yet. Try again shortly.")
    return pinned


Pinned = Annotated[datasets.Pinned, Depends(_pinned)]


def row_values(table: Table, row: int) -> dict[str, float | str | None]:
    cells = zip(table.columns, table.values[row].tolist(), strict=True)
    return {column.name: _cell(column, value) for column, value in cells if not column.set_aside}


def _cell(column: Column, value: float) -> float | str | None:
    if math.isnan(value):
        return None
    if column.kind == "date" and CLOCK_DAY <= value < CLOCK_DAY + 1:
        return date_text(value)
    if column.kind == "date":
        return (_EPOCH + timedelta(seconds=round(value * 86_400))).isoformat().removesuffix("+00:00")
    return column.categories[int(value)] if column.kind == "category" else value


@router.get("/{id}/items")
def list_items(pinned: Pinned, service: Service, paging: Paging, labelled: bool | None = None) -> Page[Item]:
    """In the order of the file. `labelled` keeps only the items with, or without, a label."""
    dataset = pinned.open(service.storage)
    table, has_parts = dataset.inputs, dataset.in_test.any()

    def show(rows: Ints) -> list[Item]:
        return [
            Item(
                id=id,
                label=label,
                part=("test" if dataset.in_test[row] else "train") if has_parts else None,
                values=row_values(table, row) if isinstance(table, Table) else None,
            )
            for row, id, label in zip(rows, dataset.ids.texts(rows), dataset.labels.names(rows), strict=True)
        ]

    rows = np.arange(len(dataset)) if labelled is None else np.flatnonzero(dataset.labels.labelled == labelled)
    return paging.by_position(rows, show)


@router.get("/{id}/items/{item:path}/image", response_class=Response, responses=offers("image/png"))
def get_image(pinned: Pinned, item: str, service: Service) -> Response:
    """The image as it is stored: upright, and scaled down if it is a large photo."""
    images = pinned.open(service.storage).inputs
    if isinstance(images, Table):
        raise NotFound("This dataset is a table, so its items have no images.")
    row = ItemIndex(service.storage / pinned.folder).rows([item]).get(item)
    if row is None:
        raise NotFound(f"There is no item {item[:200]!r}. GET /v1/datasets/{pinned.id}/items lists the ids.")
    file = io.BytesIO()
    images.image(row).save(file, "PNG", compress_level=1)
    return Response(file.getvalue(), media_type="image/png")
