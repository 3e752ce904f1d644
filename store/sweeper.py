"""The leaderless sweeper. One runs in the API and one in each worker."""

import threading
import time
from collections.abc import Callable

import structlog
from sqlalchemy.exc import SQLAlchemyError

from store import queue
from store.background import every
from store.database import Database

log = structlog.get_logger()


class Sweeper:
    """Re-queues a task once it has watched its lease go unrenewed for a whole lease, on a clock that never steps.

    The watch starts again after any break in contact: while the database was away, no worker could renew.
    """

    def __init__(self, database: Database, lease_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._database, self._lease, self._clock = database, lease_seconds, clock
        self._last_contact = -float("inf")
        self._first_seen: dict[tuple[str, queue.Lease], float] = {}

    def tick(self) -> None:
        try:
            with self._database.read() as session:
                leases = queue.leases(session)
            moment = self._clock()
            known = self._first_seen if moment - self._last_contact <= self._lease / 2 else {}
            self._first_seen, self._last_contact = {each: known.get(each, moment) for each in leases.items()}, moment
            if expired := dict(each for each, seen in self._first_seen.items() if moment - seen >= self._lease):
                with self._database.write() as session:
                    for task in queue.sweep(session, expired):
                        log.warning("lease expired", **task.log_ids)
        except SQLAlchemyError as error:
            self._last_contact = -float("inf")
            log.warning("database unreachable", error=str(error).partition("\n")[0])

    def start(self, stopping: threading.Event) -> None:
        every(min(1, self._lease / 5), self.tick, stopping)
