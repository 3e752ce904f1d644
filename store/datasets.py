"""Datasets and the versions of their labels."""

import hashlib
import shutil
from dataclasses import asdict
from typing import BinaryIO

from sqlalchemy import Select, delete, select
from sqlalchemy.orm import Session

from core.data.dataset import FIRST_LABELS, Dataset
from core.data.folder import Folder
from core.errors import BadSpec
from core.specs.base import Record
from core.specs.builtin import BUILTINS
from core.specs.dataset import ImportOptions, LabelCounts, Schema, Summary
from core.wording import format_list
from store import access, files, janitor, members
from store.database import Database
from store.idempotency import Submission, digest
from store.lookup import Conflict, NotFound, find
from store.tables import OPEN, DatasetRow, Job, LabelVersion, Task, Tombstone, new_id

_IN_USE = "Jobs use this dataset: {}, owned by {}. Delete them first. For a member's jobs, ask, or stop sharing it."
_OF_FORMER_MEMBERS = (
    "Jobs of former members use this dataset: {}, owned by {}. To delete those too, with their models, add "
    "?former_jobs=true, or --former-jobs to `fewlabel delete`."
)


class Upload(Record):
    """The spec of an import task."""

    filename: str
    options: ImportOptions


class Pinned(Record):
    """A dataset at one version of its labels: all that is needed to open it."""

    id: str
    folder: str
    labels: str

    def open(self, storage: Folder) -> Dataset:
        return Dataset.load(storage / self.folder, self.labels)


def register_builtins(session: Session) -> None:
    """Their files appear when a worker first needs them."""
    for id in BUILTINS.keys() - set(session.scalars(select(DatasetRow.id).where(DatasetRow.owner.is_(None)))):
        session.add(DatasetRow(id=id, name=BUILTINS[id].name))
        publish(session, id, f"{files.of_dataset(id)}/builtin", BUILTINS[id].summary)


def upload(
    database: Database, storage: Folder, file: BinaryIO, upload: Upload, name: str, owner: str, key: str | None = None
) -> str:
    """Store a file and queue its import. A repeated idempotency `key` gives the first dataset again."""
    content = hashlib.file_digest(file, "sha256").hexdigest() if key else None  # type: ignore[call-overload]
    file.seek(0)
    submission = Submission(owner, key, digest(upload.model_dump() | {"name": name, "content": content}))

    def create() -> str:
        id = new_id("ds")
        task = Task(id=id, kind="import", owner=owner, dataset_id=id, spec=upload.model_dump())
        # Marked as deleted in advance, so that a crash before the last commit leaves no file for ever.
        with database.write() as session:
            janitor.mark_deleted(session, files.of_dataset(id), in_seconds=86_400)
        with (storage / files.of_task(task)).writing(files.UPLOAD) as path, path.open("wb") as stored:
            shutil.copyfileobj(file, stored)
        with database.write() as session:
            session.execute(delete(Tombstone).where(Tombstone.folder == files.of_dataset(id)))
            session.add(DatasetRow(id=id, name=name, **asdict(submission)))
            session.flush()
            session.add(task)
        return id

    return submission.once(database, DatasetRow, create)


def request_load(session: Session, id: str, owner: str) -> str:
    """The id of a task that stores this built-in dataset's files."""
    if id not in BUILTINS:
        raise Conflict(f"The files of dataset '{id}' are missing from storage. Check FEWLABEL_STORAGE_URL.")
    waiting = select(Task.id).where(Task.kind == "import", Task.dataset_id == id, Task.state.in_(OPEN))
    if not (task := session.scalar(waiting)):
        session.add(Task(id=(task := new_id("load")), kind="import", owner=owner, dataset_id=id))
    return task


def publish(session: Session, id: str, folder: str, summary: Summary) -> None:
    dataset = session.get_one(DatasetRow, id)
    dataset.folder, dataset.layout, dataset.label_version = folder, summary.layout.model_dump(), 1
    session.add(
        LabelVersion(dataset_id=id, version=1, file=FIRST_LABELS, label_counts=summary.label_counts.model_dump())
    )


def _version(session: Session, id: str, version: int | None) -> tuple[DatasetRow, LabelVersion]:
    dataset = find(session, DatasetRow, id, "dataset")
    if dataset.label_version is None:
        if error := session.get_one(Task, id).error_message:
            raise Conflict(f"The import of dataset '{id}' failed, so it cannot be used: {error}")
        raise Conflict(f"Dataset '{id}' is still being imported. Wait with GET /v1/datasets/{id}?wait=60.")
    labels = session.get(LabelVersion, (id, version or dataset.label_version))
    if labels is None:
        raise BadSpec("label_version", f"must be from 1 to {dataset.label_version}")
    return dataset, labels


def summary(session: Session, id: str, version: int | None = None) -> Summary:
    """For checking a spec that names this dataset."""
    try:
        dataset, labels = _version(session, id, version)
    except NotFound:
        allowed = f"the id of an upload or one of {format_list(list(BUILTINS), len(BUILTINS))}"
        raise BadSpec("dataset", f"there is no dataset '{id}'; use {allowed}") from None
    layout, label_counts = Schema.model_validate(dataset.layout), LabelCounts.model_validate(labels.label_counts)
    return Summary(layout=layout, label_counts=label_counts, label_version=labels.version)


def pin(session: Session, id: str, version: int | None = None) -> Pinned:
    dataset, labels = _version(session, id, version)
    return Pinned(id=id, folder=dataset.folder, labels=labels.file)


def pin_predicted(session: Session, task: Task) -> Pinned:
    """The dataset whose rows the predictions of a run or a prediction are for."""
    if task.target_id:
        return pin(session, task.target_id, task.target_label_version)
    return pin(session, task.dataset_id, task.label_version)


def hold(session: Session, id: str) -> None:
    """Keep the dataset from being deleted until this transaction ends."""
    find(session, DatasetRow, id, "dataset", with_for_update={"read": True, "key_share": True})


def remove(database: Database, storage: Folder, id: str, *, former_jobs: bool = False) -> None:
    """Delete a dataset with its labels, selections and predictions, and perhaps the jobs of its former members."""
    with janitor.deleting(database, storage, files.of_dataset(id)) as session:
        # Its tasks first: workers, too, lock a task before its dataset.
        own = select(Task.id).filter_by(dataset_id=find(session, DatasetRow, id, "dataset").id, job_id=None)
        session.execute(own.order_by(Task.id).with_for_update())
        dataset = find(session, DatasetRow, id, "dataset", with_for_update=True)
        # Their owners no longer see them, so nobody but the administrator could delete them.
        former = members.jobs_on(id).where(~access.visible(Job, Job.owner))
        _refuse_while_used(session, members.jobs_on(id).where(access.visible(Job, Job.owner)), _IN_USE)
        if not former_jobs:
            _refuse_while_used(session, former, _OF_FORMER_MEMBERS)
        jobs = [job.id for job in session.scalars(former)]
        session.execute(delete(Task).where((Task.dataset_id == id) | Task.job_id.in_(jobs)))
        session.execute(delete(Job).where(Job.id.in_(jobs)))
        session.delete(dataset)
        for job in jobs:
            janitor.mark_deleted(session, files.of_job(job))
    for job in jobs:
        janitor.discard(storage / files.of_job(job))


def _refuse_while_used(session: Session, using: Select[Job], message: str) -> None:
    if jobs := session.scalars(using).all():
        seen = [job.id for job in session.scalars(using.where(access.visible(Job, access.caller_of(session))))]
        named = [format_list(seen, 50)] if seen else []
        if hidden := len(jobs) - len(seen):
            named.append(f"{hidden:,} that you cannot see")
        raise Conflict(message.format(", and ".join(named), format_list(sorted({job.owner for job in jobs}))))
