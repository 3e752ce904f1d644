"""The leaderless sweeper. One runs in the API and one in each worker."""

import threading
import time
from collections.abc import Callable

import structlog
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from store import queue
from store.background import every
from store.clock import now
from store.database import Database
from store.tables import Task

log = structlog.get_logger()


class Sweeper:
    """Re-queues expired leases, but only after one whole lease of unbroken contact with the database.

    While the database was away no worker could renew, so after an outage every lease looks expired.
    """

    def __init__(self, database: Database, lease_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._database, self._lease, self._clock = database, lease_seconds, clock
        self._contact_since = self._last_contact = -float("inf")

    def tick(self) -> None:
        try:
            with self._database.read() as session:
                expired = session.scalar(select(Task.id).where(Task.state == "running", Task.lease_until < now()))
            moment = self._clock()
            if moment - self._last_contact > self._lease / 2:
                self._contact_since = moment
            self._last_contact = moment
            if expired and moment - self._contact_since >= self._lease:
                with self._database.write() as session:
                    for task in queue.sweep(session):
                        log.warning("lease expired", **task.log_ids)
        except SQLAlchemyError as error:
            self._last_contact = -float("inf")
            log.warning("database unreachable", error=type(error).__name__)

    def start(self, stopping: threading.Event) -> None:
        every(min(1, self._lease / 5), self.tick, stopping)
