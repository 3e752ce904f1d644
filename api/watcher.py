"""Waiting for resources to change, at a cost that does not grow with the number of clients that wait."""

from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any, Generic, TypeVar

import anyio
from fastapi.concurrency import run_in_threadpool
from sqlalchemy.orm import Session

from api.polling import Resource
from store import queue
from store.database import Database, Unreachable
from store.lookup import NotFound
from store.tables import OPEN, age

View = TypeVar("View", bound=Resource)

# A pulse misses rare changes that no worker makes, such as added seeds.
_OLDEST_VIEW_SECONDS = 10


@dataclass
class _Topic(Generic[View]):
    """One resource, shared by all who wait for it."""

    show: Callable[[Session], View]
    view: View | NotFound
    pulse: object = None
    shown_at: float = 0
    waiting: int = 0


class Watcher:
    """One cheap query takes the pulse of all watched resources, and only those that changed are read again."""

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
                if versions.get(id) != topic.pulse or monotonic() - topic.shown_at > _OLDEST_VIEW_SECONDS:
                    try:
                        topic.view = topic.show(session)
                    except NotFound as gone:
                        topic.view = gone
                    topic.pulse, topic.shown_at = versions.get(id), monotonic()
