"""A dataset's labels. Every change makes a new version."""

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import numpy as np
import polars as pl
from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import Field, ValidationError
from starlette.datastructures import UploadFile

from api.dependencies import Service
from api.downloads import Format, csv_file, offers
from api.paging import Page, Paging
from api.problems import MAX_LABELS_BYTES
from api.routes.datasets import DatasetView, show
from api.routes.items import Pinned
from core.arrays import Ints
from core.data.csv_out import csv_blocks
from core.data.label_versions import Post
from core.data.readers.labels import no_label_marks, read_label_file
from core.errors import BadData
from core.monitor import Monitor
from core.plan import faults
from core.specs.base import Id, Record, Spec, Text
from core.specs.dataset import ImportOptions, LabelCounts
from store import datasets
from store.labels import relabel

router = APIRouter(prefix="/datasets", tags=["datasets"])

Parsed = TypeVar("Parsed")
# An object of objects, unlike a row of JSON Lines.
_CHANGES = re.compile(rb'\{\s*(?:\}|"(?:labels|rename)"|"[^"]*"\s*:\s*\{)')


class LabelChanges(Spec):
    labels: dict[Text, Text | int | None] = Field({}, examples=[{"0": "cat", "1": None}])
    """Item ids and their labels. Null removes a label."""
    rename: dict[Text, Text] = Field({}, examples=[{}])
    """Old class names and their new ones. This is applied first."""
    chosen: dict[Text, bool] = Field({}, examples=[{}])
    """For items in `labels`: whether a policy chose them, as exported labels say. By default the selections tell."""


class Relabelled(DatasetView):
    label_notes: list[str]
    """How this request was read: which spellings were merged, and which marks meant no label."""


class Label(Record):
    id: str
    label: str
    chosen: bool
    """Whether a policy chose this item. Such rows always train and never test."""


@dataclass(frozen=True)
class _Body:
    data: bytes
    is_json: bool
    options: ImportOptions

    def post(self, label_counts: LabelCounts, monitor: Monitor) -> Post:
        text = self.data.removeprefix(BOM_UTF8).lstrip()
        if not (_CHANGES.match(text) or (self.is_json and not text.startswith(b"["))):
            return read_label_file(self.data, self.options, label_counts, monitor)
        changes = _checked(LabelChanges.model_validate_json, text)
        labels = {item: str(label) if isinstance(label, int) else label for item, label in changes.labels.items()}
        # JSON has null for "no label", as a file has blanks.
        marks = no_label_marks(Counter(filter(None, labels.values())), 1, self.options, label_counts, monitor)
        return Post(
            {item: label for item, label in labels.items() if label not in marks}, changes.rename, changes.chosen
        )


def _checked(validate: Callable[[Any], Parsed], value: object) -> Parsed:
    try:
        return validate(value)
    except ValidationError as error:
        raise faults(error.errors()[:3])[0] from None


async def _body(
    request: Request,
    unlabelled: Annotated[str | None, Query(description="The marks that mean no label, as for an upload.")] = None,
    encoding: Annotated[str | None, Query(description="Of a text file. By default it is detected.")] = None,
    sheet: Annotated[str | None, Query(description="Of a workbook.")] = None,
) -> _Body:
    """Beside a form's `file`, the options may be fields too."""
    content_type = request.headers.get("content-type", "").lower().partition(";")[0].strip()
    options: dict[str, object] = {"unlabelled": unlabelled, "encoding": encoding, "sheet": sheet}
    if content_type.startswith("multipart/"):
        async with request.form() as form:
            if not isinstance(file := form.get("file"), UploadFile):
                raise BadData("The form needs a field 'file' that holds a table of ids and labels.")
            options = {name: form.get(name, value) for name, value in options.items()}
            data = await file.read()
    else:
        data = await request.body()
    given = {name: value for name, value in options.items() if value}
    return _Body(data, content_type == "application/json", _checked(ImportOptions.model_validate, given))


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
    body: Annotated[_Body, Depends(_body)],
    service: Service,
    selection: Annotated[Id | None, Query(description="Where selections overlap, the one being labelled.")] = None,
) -> Relabelled:
    """Merge labels, as JSON or as a table with `id` and `label` columns, into a new `label_version`."""
    with service.database.read() as session:
        label_counts = datasets.summary(session, id).label_counts
    post = body.post(label_counts, monitor := Monitor())
    if not post.labels and not post.rename:
        empty = "There is no label in this request. Fill in the 'label' column, or send 'labels' or 'rename'."
        raise BadData(" ".join([empty, *monitor.notes]))
    notes = monitor.notes + relabel(service.database, service.storage, id, post, selection)
    with service.database.read() as session:
        return Relabelled(**dict(show(session, id)), label_notes=notes)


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
