"""What every asynchronous resource shows, and waiting for it at a cost that does not grow with the clients."""

from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Annotated, Any, Generic, TypeVar

import anyio
from fastapi import Query
from fastapi.concurrency import run_in_threadpool
from sqlalchemy.orm import Session

from core.specs.base import Record
from store import queue
from store.database import Database, Unreachable
from store.jobs import Error
from store.lookup import NotFound
from store.tables import OPEN, State, Task, age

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


View = TypeVar("View", bound=Resource)

# A version misses rare changes that no worker makes, such as added seeds.
_OLDEST_VIEW_SECONDS = 10


@dataclass
class _Topic(Generic[View]):
    """One resource, shared by all who wait for it."""

    show: Callable[[Session], View]
    view: View | NotFound
    version: object = None
    shown_at: float = 0
    waiting: int = 0


class Watcher:
    """One cheap query gives the versions of all watched resources, and only those that changed are read again."""

    def __init__(self, database: Database) -> None:
        self._database, self._lock = database, anyio.Lock()
        self._topics: dict[str, _Topic[Any]] = {}
        self._refreshed_at = -float("inf")

    async def watch(self, show: Callable[[Session], View], seconds: float = float("inf")) -> AsyncIterator[View]:
        """Yield the resource now and then, until its state is final or time is up. No thread is held meanwhile."""

        def look() -> View:
            with self._database.read() as session:
                return show(session)

        started, view = monotonic(), await run_in_threadpool(look)
        yield view
        topic = self._topics.setdefault(view.id, _Topic(show, view))
        topic.waiting += 1
        try:
            while view.state in OPEN and (waited := (asked_at := monotonic()) - started) < seconds:
                # Short work is noticed at once, and long work twice a second, however often a client asks anew.
                await anyio.sleep(min(max(0.02, age(view.id) / 10), 0.5, seconds - waited))
                async with self._lock:
                    if self._refreshed_at < asked_at:
                        self._refreshed_at = monotonic()
                        await run_in_threadpool(self._refresh, dict(self._topics))
                if isinstance(topic.view, NotFound):
                    raise topic.view
                yield (view := topic.view)
        finally:
            topic.waiting -= 1
            if not topic.waiting:
                del self._topics[view.id]

    async def settled(self, show: Callable[[Session], View], seconds: float) -> View:
        """The resource once its state is final, or after `seconds`."""
        async for view in self.watch(show, seconds):
            latest = view
        return latest

    def _refresh(self, topics: dict[str, _Topic[Any]]) -> None:
        # Through an outage, clients go on waiting.
        with suppress(*Unreachable), self._database.read() as session:
            versions = queue.versions(session, list(topics))
            for id, topic in topics.items():
                if versions.get(id) != topic.version or monotonic() - topic.shown_at > _OLDEST_VIEW_SECONDS:
                    try:
                        topic.view = topic.show(session)
                    except NotFound as gone:
                        topic.view = gone
                    topic.version, topic.shown_at = versions.get(id), monotonic()
