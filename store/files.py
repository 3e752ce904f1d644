"""Where each thing lives in storage. The server names every file."""

import errno
import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from core.data.folder import Folder, scratch_name
from store.bucket import Bucket
from store.database import Database, Unreachable
from store.settings import Settings
from store.tables import DatasetRow, Task

DATASETS, JOBS, SERVICE = "datasets", "jobs", "service"
USERS_FOLDERS = (DATASETS, JOBS)
"""Those that backups hold."""
UPLOAD, CHECKPOINTS = "upload", "checkpoints"
MODEL, PREDICTIONS, DIAGNOSTICS = "model.zip", "predictions.npz", "exhibits.json"
_LARGEST_PROBE = 2**27


def storage(settings: Settings) -> Folder:
    url = settings.storage_url
    if url.startswith("s3://"):
        return Bucket(settings.home / "cache" / hashlib.sha256(url.encode()).hexdigest()[:12], url)
    return Folder(Path(url))


def probe(folder: Folder, size: int = 1) -> None:
    """Raises OSError unless a file of `size` bytes can be stored now."""
    name = f"{SERVICE}/{scratch_name('probe')}"
    # Asked first, so that a probe does not itself fill a disk that the database may share.
    if folder.root.exists() and shutil.disk_usage(folder.root).free < size:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    folder.write(name, bytes(min(size, _LARGEST_PROBE)))
    folder.remove(name)


def marker(session: Session) -> str:
    """The empty file that the API keeps in its storage. A worker that does not see it has another storage.

    It is named for the moment when this database was set up.
    """
    born = session.scalars(select(func.min(DatasetRow.created_at))).one()
    return f"{SERVICE}/database-{born:%Y%m%d-%H%M%S-%f}"


def mark(database: Database, folder: Folder) -> None:
    """The API's chore: keep the marker in storage, and the database's reserve of disk."""
    with suppress(OSError, *Unreachable):  # /readyz reports both.
        database.keep_reserve()
        with database.read() as session:
            name = marker(session)
        if not folder.path(name).exists():
            folder.write(name, b"")


def of_dataset(dataset_id: str) -> str:
    """Holds its inputs, labels and cache, and the files of its selections and predictions."""
    return f"{DATASETS}/{dataset_id}"


def of_cache(dataset_id: str) -> str:
    return f"{of_dataset(dataset_id)}/cache"


def of_job(job_id: str) -> str:
    return f"{JOBS}/{job_id}"


def of_owner(task: Task) -> str:
    """The folder of the job or dataset that a task is deleted with."""
    return of_job(task.job_id) if task.job_id else of_dataset(task.dataset_id)


def of_task(task: Task) -> str:
    return f"{of_owner(task)}/{task.id}"


def of_attempt(task: Task) -> str:
    """Files cannot be fenced, so each attempt has its own. The row's `attempt` says whose count."""
    return f"{of_task(task)}/{task.attempt}"
