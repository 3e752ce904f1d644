"""What every asynchronous resource shows."""

from typing import Annotated, Any

from fastapi import Query

from core.specs.base import Record
from store.jobs import Error
from store.tables import State, Task

Wait = Annotated[float, Query(ge=0, le=60, description="Seconds to wait for a final state before answering.")]


class Resource(Record):
    id: str
    state: State
    error: Error | None
    progress: float
    """From 0 to 1."""


def status(task: Task) -> dict[str, Any]:
    """The fields of a Resource that one task stands behind."""
    error = Error(code=task.error_code, message=task.error_message) if task.error_code else None
    return {"state": task.state, "error": error, "progress": task.progress}
