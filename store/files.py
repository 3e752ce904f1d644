"""Where each thing lives in storage. The server names every file."""

from pathlib import Path

from core.data.folder import Folder
from store.settings import Settings
from store.tables import Task

UPLOAD, MODEL, PREDICTIONS, CHECKPOINTS = "upload", "model.zip", "predictions.npz", "checkpoints"


def storage(settings: Settings) -> Folder:
    return Folder(Path(settings.storage_url))


def of_dataset(dataset_id: str) -> str:
    """Holds its inputs, labels and cache, and the files of its selections and predictions."""
    return f"datasets/{dataset_id}"


def of_cache(dataset_id: str) -> str:
    return f"{of_dataset(dataset_id)}/cache"


def of_job(job_id: str) -> str:
    return f"jobs/{job_id}"


def of_task(task: Task) -> str:
    return f"{of_job(task.job_id) if task.job_id else of_dataset(task.dataset_id)}/{task.id}"


def of_attempt(task: Task) -> str:
    """Files cannot be fenced, so each attempt has its own. The row's `attempt` says whose count."""
    return f"{of_task(task)}/{task.attempt}"
