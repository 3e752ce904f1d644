"""Datasets: built in or uploaded."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Annotated

from fastapi import APIRouter, File, UploadFile
from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from api.dependencies import IdempotencyKey, Owner, Service, Wake
from api.paging import Page, Paging
from api.polling import Resource, Wait, status
from core.data.limits import MAX_UPLOAD_BYTES
from core.errors import BadSpec
from core.specs.base import Spec, Text
from core.specs.builtin import BUILTINS
from core.specs.dataset import ColumnKind, DatasetKind, Encoding, ImageShape, ImportOptions
from store import datasets, queue
from store.lookup import Conflict, find
from store.tables import DatasetRow, Task

router = APIRouter(prefix="/datasets", tags=["datasets"])


class UploadForm(Spec):
    file: UploadFile
    """A table (CSV, Excel, JSON Lines, Parquet or .npz), or a zip or tar archive of images."""
    name: Text = ""
    label_column: Text = ""
    """By default a column named label, class or target."""
    id_column: Text = ""
    group_column: Text = ""
    """Rows that share a value stay on one side of every split."""
    ignore_columns: list[Text] = []
    """Repeat the field, or separate the names with commas; put a name that holds one in double quotes."""
    sheet: Text = ""
    unlabelled: Text = ""
    """The marks in the label column that mean "no label", with commas between; `blank` for none but an empty cell."""
    encoding: Encoding = ""
    """Of a text file, or of the names in an archive. By default it is detected."""
    exact_labels: bool = Field(False, strict=False)
    """Keep spellings such as AA and Aa apart."""

    def options(self) -> ImportOptions:
        return ImportOptions.typed(dict(self))


class DatasetView(Resource):
    """What the import finds is null until it succeeds."""

    name: str
    owner: str | None
    """Null for a built-in dataset."""
    created_at: datetime
    notes: list[str]
    """How the file was read, and what was skipped."""
    kind: DatasetKind | None = None
    rows: int | None = None
    labelled: int | None = None
    label_version: int | None = None
    classes: dict[str, int] | None = None
    exact_labels: bool | None = None
    """Whether labels that differ only in case are different classes."""
    columns: dict[str, ColumnKind] | None = None
    """A table's feature columns."""
    image: ImageShape | None = None
    options: ImportOptions | None = None
    """Those that it was uploaded with."""


def _view(session: Session, row: DatasetRow) -> DatasetView:
    fields = {"id": row.id, "name": row.name, "owner": row.owner, "created_at": row.created_at}
    if builtin := BUILTINS.get(row.id):
        state = {"state": "succeeded", "error": None, "progress": 1, "notes": [f"Credit: {builtin.credit}."]}
    else:
        task = session.get_one(Task, row.id)
        state = status(task) | {"notes": task.notes, "options": (task.spec or {}).get("options")}
        if task.state != "succeeded":
            return DatasetView(**fields, **state)
    found = datasets.summary(session, row.id)
    return DatasetView(
        **fields,
        **state,
        **dict(found.layout),
        labelled=found.label_counts.labelled,
        classes=found.label_counts.classes,
        exact_labels=found.label_counts.exact,
        label_version=found.label_version,
    )


def show_all(session: Session, rows: Sequence[DatasetRow]) -> list[DatasetView]:
    return [_view(session, row) for row in rows]


def show(session: Session, id: str) -> DatasetView:
    return _view(session, find(session, DatasetRow, id, "dataset"))


@router.post("", status_code=202, max_body_size=MAX_UPLOAD_BYTES)
def upload_dataset(
    form: Annotated[UploadForm, File()],
    service: Service,
    owner: Owner,
    wake: Wake,
    idempotency_key: IdempotencyKey = None,
) -> DatasetView:
    """Store a file and queue its import. Wait for it with `GET /v1/datasets/{id}?wait=60`."""
    if not form.file.size:
        raise BadSpec("file", "it is empty; upload a CSV, TSV, xlsx, Parquet or .npz file, or a zip of images")
    filename = "".join(filter(str.isprintable, form.file.filename or ""))[-255:] or "upload"
    upload = datasets.Upload(filename=filename, options=form.options())
    name = form.name or filename
    id = datasets.upload(service.database, service.storage, form.file.file, upload, name, owner, idempotency_key)
    wake()
    with service.database.read() as session:
        return show(session, id)


@router.get("")
def list_datasets(service: Service, paging: Paging) -> Page[DatasetView]:
    with service.database.read() as session:
        return paging.by_id(session, select(DatasetRow), DatasetRow.id, partial(show_all, session))


@router.get("/{id}")
async def get_dataset(id: str, service: Service, wait: Wait = 0) -> DatasetView:
    return await service.watcher.settled(partial(show, id=id), wait)


@router.post("/{id}/retry", status_code=202)
def retry_import(id: str, service: Service, wake: Wake) -> DatasetView:
    """Queue an import again that failed through no fault of its file, such as on a full disk."""
    with service.database.write() as session:
        if not queue.retry_import(session, id):
            raise Conflict("Only an import that failed through no fault of its file can be retried. Upload it again.")
        wake()
        return show(session, id)


@router.delete("/{id}", status_code=204)
def delete_dataset(id: str, service: Service, former_jobs: bool = False) -> None:
    """Delete an upload with its labels, selections and predictions.

    Refused while jobs use it. With `former_jobs`, those whose owners can no longer see them are deleted too.
    """
    datasets.remove(service.database, service.storage, id, former_jobs=former_jobs)
