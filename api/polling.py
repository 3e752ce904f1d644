"""Asynchronous resources: their state, and waiting for it to change."""

import time
from collections.abc import AsyncIterator, Callable
from typing import Annotated, Any, TypeVar

import anyio
from fastapi import Query
from fastapi.concurrency import run_in_threadpool
from sqlalchemy.orm import Session

from core.specs.base import Record
from store.database import Database
from store.tables import OPEN, State, Task

Wait = Annotated[float, Query(ge=0, le=60, description="Seconds to wait for a final state before answering.")]


class Error(Record):
    code: str
    message: str


class Resource(Record):
    id: str
    state: State
    error: Error | None
    progress: float
    """From 0 to 1."""


View = TypeVar("View", bound=Resource)


def status(task: Task) -> dict[str, Any]:
    """The fields of a Resource that one task stands behind."""
    error = Error(code=task.error_code, message=task.error_message) if task.error_code else None
    return {"state": task.state, "error": error, "progress": task.progress}


async def watch(
    database: Database, show: Callable[[Session], View], seconds: float = float("inf")
) -> AsyncIterator[View]:
    """Yield the resource again and again until its state is final or time is up. It holds no thread meanwhile."""

    def look() -> View:
        with database.read() as session:
            return show(session)

    started = time.monotonic()
    while True:
        view = await run_in_threadpool(look)
        yield view
        waited = time.monotonic() - started
        if view.state not in OPEN or waited >= seconds:
            return
        # Short work is noticed at once; long work costs two queries a second.
        await anyio.sleep(min(max(0.02, waited / 5), 0.5, seconds - waited))


async def settled(database: Database, show: Callable[[Session], View], seconds: float) -> View:
    async for view in watch(database, show, seconds):
        latest = view
    return latest
