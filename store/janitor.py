"""Removing files that nothing needs.

A file goes only when a row says so: a tombstone, or the task that it belongs to. Files that the database has never
heard of stay, so pointing a server at the wrong database, or at a directory that holds other things, loses nothing.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import groupby

import structlog
from sqlalchemy import select
from sqlalchemy.orm import Session

from core.data.folder import Folder, StoredFile
from store import files
from store.bucket import Bucket
from store.database import Database, now
from store.queue import RETRIABLE
from store.tables import OPEN, Task, Tombstone

CHECKPOINT_LIFE = timedelta(days=7)
"""How long a failed or cancelled run can still resume."""
_SCRATCH_SECONDS = 86_400
_IN_USE_SECONDS = 600

log = structlog.get_logger()


def mark_deleted(session: Session, folder: str, in_seconds: float = 0) -> None:
    """Mark a folder for removal, in the transaction that deletes its row."""
    session.add(Tombstone(folder=folder, due_at=now(in_seconds)))


def discard(folder: Folder) -> None:
    """Delete a deleted folder now if storage answers; else `clean` will."""
    with suppress(OSError):
        folder.delete()


@contextmanager
def deleting(database: Database, storage: Folder, folder: str) -> Iterator[Session]:
    """The transaction that deletes the rows of `folder`, whose files then go too. It works on a full disk."""
    database.spend_reserve()
    with database.write() as session:
        yield session
        mark_deleted(session, folder)
    discard(storage / folder)


def tidy(database: Database, storage: Folder, task: Task) -> None:
    """After an attempt, remove what it and earlier ones left behind."""
    folder = storage / files.of_task(task)
    # The files first, then the row: whatever a later attempt writes is then not among them.
    names = [file.name for file in folder.files()]
    with database.read() as session:
        current = session.get(Task, task.id)
        deleted = _deleted(session, [files.of_owner(task), files.of_task(task)])
    for name in deleted:
        (storage / name).delete()
    if current and not deleted:
        _remove_orphans(folder, names, current)


def clean(database: Database, storage: Folder) -> None:
    """A pass over all of storage, for what a crash kept from being tidied, and for old checkpoints."""
    tops = (*files.USERS_FOLDERS, files.SERVICE)
    ours = (replace(file, name=f"{top}/{file.name}") for top in tops for file in (storage / top).files())
    for owner, found in groupby(ours, _owner):
        listed, folder = list(found), storage / owner
        by_task = groupby((file.name.split("/", 3)[2:] for file in listed), lambda parts: parts[0] if parts else "")
        names = {id: [parts[-1] for parts in group if parts] for id, group in by_task}
        with database.read() as session:
            deleted = _deleted(session, [owner, *(f"{owner}/{id}" for id in names)])
            tasks = [] if owner in deleted else session.scalars(select(Task).where(Task.id.in_(names))).all()
        for name in deleted:
            log.info("removing a deleted folder", folder=name)
            (storage / name).delete()
        for task in tasks:
            _remove_orphans(folder / task.id, names[task.id], task)
        for file in listed:
            if file.scratch and time.time() - file.modified > _SCRATCH_SECONDS:
                storage.remove(file.name)


def trim_copies(database: Database, storage: Folder, most_bytes: float) -> None:
    """Keep this machine's copies of S3 files under a size, and free of what users have deleted."""
    if not isinstance(storage, Bucket):
        return
    copies = sorted(storage.copies.files(), key=lambda file: file.modified)
    with database.read() as session:
        deleted = _deleted(session, list({_owner(file, depth) for file in copies for depth in (2, 3)}))
    for name in deleted:
        (storage.copies / name).delete()
    copies = [file for file in copies if deleted.isdisjoint((_owner(file), _owner(file, 3)))]
    excess = sum(file.size for file in copies) - most_bytes
    for file in copies:
        if excess > 0 and time.time() - file.modified > (_SCRATCH_SECONDS if file.scratch else _IN_USE_SECONDS):
            storage.copies.remove(file.name)
            excess -= file.size


def _owner(file: StoredFile, depth: int = 2) -> str:
    """The folder of its job or dataset; at depth 3, that of its task."""
    return "/".join(file.name.split("/")[:depth])


def _deleted(session: Session, folders: list[str]) -> set[str]:
    due = select(Tombstone.folder).where(Tombstone.due_at <= now())
    batches = (folders[start : start + 1000] for start in range(0, len(folders), 1000))
    return {name for batch in batches for name in session.scalars(due.where(Tombstone.folder.in_(batch)))}


def _remove_orphans(folder: Folder, names: Iterable[str], task: Task) -> None:
    """`names` were in the task's folder before its row was read."""
    expired = task.finished_at is not None and datetime.now(UTC) - task.finished_at > CHECKPOINT_LIFE
    for top, group in groupby(sorted(names), lambda name: name.partition("/")[0]):
        if top == files.UPLOAD and task.state not in OPEN and task.error_code not in RETRIABLE:
            folder.remove(top)
        elif top == files.CHECKPOINTS and (task.state == "succeeded" or expired):
            (folder / top).delete()
        elif top == files.CHECKPOINTS and task.state != "running":
            for name in group:
                if f"{files.of_task(task)}/{name}" != task.checkpoint:
                    folder.remove(name)
        elif top.isdecimal() and int(top) < task.attempt + (task.state not in ("running", "succeeded")):
            (folder / top).delete()
