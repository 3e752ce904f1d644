"""Prometheus metrics: the queue as the database has it, and the requests that this process has served."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from time import perf_counter
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.orm import Session
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from store import workers
from store.database import Database, Unreachable, now
from store.tables import State, Task, TaskKind


def registry(database: Database) -> CollectorRegistry:
    metrics = CollectorRegistry()
    ProcessCollector(registry=metrics)
    metrics.register(_Queue(database))
    return metrics


@dataclass(frozen=True)
class _Queue(Collector):
    database: Database

    def collect(self) -> Iterator[Metric]:
        found = []
        with suppress(*Unreachable), self.database.read() as session:
            found = list(self._gauges(session))
        yield from found
        yield GaugeMetricFamily("fewlabel_database_up", "Whether the database answers.", bool(found))

    def _gauges(self, session: Session) -> Iterator[Metric]:
        by_state = select(Task.kind, Task.state, func.count(), func.sum(Task.losses)).group_by(Task.kind, Task.state)
        rows = session.execute(by_state).all()
        counts = {(kind, state): count for kind, state, count, _ in rows}
        tasks = GaugeMetricFamily("fewlabel_tasks", "Runs and other work.", labels=["kind", "state"])
        for kind in get_args(TaskKind):
            for state in get_args(State):
                tasks.add_metric([kind, state], counts.get((kind, state), 0))
        yield tasks
        losses = sum(losses for *_, losses in rows)
        yield GaugeMetricFamily("fewlabel_task_losses", "Attempts that ended with a dead worker or trainer.", losses)

        moment, oldest = session.execute(select(now(), func.min(Task.created_at)).where(Task.state == "queued")).one()
        age = (moment - oldest).total_seconds() if oldest else 0
        yield GaugeMetricFamily("fewlabel_oldest_queued_seconds", "The age of the oldest waiting task.", age)

        alive = workers.alive(session)
        working = GaugeMetricFamily("fewlabel_workers", "Live workers, by what they train on.", labels=["trains"])
        for device in ("cpu", "cuda", None):
            working.add_metric([device or "none"], sum(worker.trains == device for worker in alive))
        yield working
        paused = sum(bool(worker.paused) for worker in alive)
        yield GaugeMetricFamily("fewlabel_paused_workers", "Live workers without storage or a trainer.", paused)


class TimeRequests:
    """Times each request up to the start of its response."""

    def __init__(self, app: ASGIApp, metrics: CollectorRegistry) -> None:
        self._app = app
        self._seconds = Histogram(
            "fewlabel_request_seconds", "Long polls count their wait.", ["handler", "status"], registry=metrics
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = perf_counter()

        def observe(status: int) -> None:
            # By handler, since a label per path would grow without end.
            handler = getattr(scope.get("route"), "name", "none")
            self._seconds.labels(handler, status).observe(perf_counter() - started)

        async def timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                observe(message["status"])
            await send(message)

        try:
            await self._app(scope, receive, timed)
        except Exception:
            observe(500)  # The response to a fault is sent further out.
            raise
