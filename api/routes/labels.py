"""A dataset's labels. Every change makes a new version."""

from typing import Annotated

import numpy as np
import polars as pl
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, ValidationError
from starlette.datastructures import UploadFile

from api.dependencies import Owner, Service
from api.downloads import Format, csv_file, offers
from api.limits import MAX_LABELS_BYTES
from api.paging import Page, Paging
from api.routes.datasets import DatasetView, show
from api.routes.items import Pinned
from core.arrays import Ints
from core.data.csv_out import csv_blocks
from core.data.readers.labels import read_label_file
from core.errors import BadData
from core.specs.base import Id, Record, Spec, Text
from core.specs.faults import faults
from store import datasets

router = APIRouter(prefix="/datasets", tags=["datasets"])


class LabelChanges(Spec):
    labels: dict[Text, Text | int | None] = Field({}, examples=[{"0": "cat", "1": None}])
    """Item ids and their labels. Null removes a label."""
    rename: dict[Text, Text] = Field({}, examples=[{}])
    """Old class names and their new ones. This is applied first."""


class Label(Record):
    id: str
    label: str
    chosen: bool
    """Whether a policy chose this item. Such rows always train and never test."""


async def _changes(request: Request) -> LabelChanges:
    content_type = request.headers.get("content-type", "").lower()
    if content_type.startswith("multipart/"):
        async with request.form() as form:
            if not isinstance(file := form.get("file"), UploadFile):
                raise BadData("The form needs a field 'file' that holds a CSV of ids and labels.")
            body = await file.read()
    else:
        body = await request.body()
    return await run_in_threadpool(_parse, body, "json" in content_type)


def _parse(body: bytes, is_json: bool) -> LabelChanges:
    if is_json or body.startswith(b"{"):
        try:
            return LabelChanges.model_validate_json(body)
        except ValidationError as error:
            raise faults(error.errors()[:3])[0] from None
    # A blank cell is one that has not been filled in; it must not remove a label posted since.
    filled = {id: label for id, label in read_label_file(body).items() if label is not None}
    return LabelChanges.model_construct(labels=filled)  # type: ignore[arg-type]


_FILE = {"type": "string", "format": "binary"}
_BODY = {
    "application/json": {"schema": LabelChanges.model_json_schema()},
    "text/csv": {"schema": {"type": "string"}, "example": "id,label\n0,cat\n"},
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}},
}


@router.post(
    "/{id}/labels",
    max_body_size=MAX_LABELS_BYTES,
    openapi_extra={"requestBody": {"required": True, "content": _BODY}},
)
def post_labels(
    id: str,
    changes: Annotated[LabelChanges, Depends(_changes)],
    service: Service,
    caller: Owner,
    selection: Annotated[Id | None, Query(description="Where selections overlap, the one being labelled.")] = None,
) -> DatasetView:
    """Merge labels, as JSON or as a CSV or xlsx file with `id` and `label` columns, into a new `label_version`."""
    if not changes.labels and not changes.rename:
        raise BadData("There is no label in this request. Fill in the 'label' column, or send 'labels' or 'rename'.")
    labels = {item: str(label) if isinstance(label, int) else label for item, label in changes.labels.items()}
    datasets.fetch_for_relabelling(service.database, service.storage, id, caller)
    with service.database.write() as session:
        datasets.relabel(session, service.storage, id, caller, labels, changes.rename, selection)
        return show(session, id)


@router.get("/{id}/labels", response_model=Page[Label], responses=offers("text/csv"))
def get_labels(pinned: Pinned, service: Service, paging: Paging, format: Format = "json") -> Page[Label] | Response:
    """The labelled items. The CSV holds them all; JSON is paged."""
    dataset = pinned.open(service.storage)

    def table(rows: Ints) -> pl.DataFrame:
        labels = dataset.labels
        columns = {"id": dataset.ids.texts(rows), "label": labels.names(rows), "chosen": labels.chosen[rows]}
        return pl.DataFrame(columns, schema_overrides={"id": pl.String, "label": pl.String})

    labelled = np.flatnonzero(dataset.labels.labelled)
    if format == "csv":
        return csv_file(csv_blocks(labelled, table), f"{pinned.id}-labels")
    return paging.by_position(labelled, lambda rows: [Label(**row) for row in table(rows).to_dicts()])
