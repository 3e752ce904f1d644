"""Steps that repeat for as long as a process runs. The API and every worker sweep, with no leader."""

import threading
import time
from collections.abc import Callable
from functools import partial

import structlog
from sqlalchemy.exc import SQLAlchemyError

from core.data.folder import Folder
from store import janitor, queue
from store.database import Database, Unreachable
from store.settings import Settings

log = structlog.get_logger()


def every(seconds: float, step: Callable[[], object], stopping: threading.Event) -> None:
    """Run `step` now and then every `seconds`, on a thread that no error ends, until `stopping` is set."""

    def loop() -> None:
        while not stopping.is_set():
            try:
                step()
            except (*Unreachable, OSError) as error:
                log.warning("background step put off", error=str(error).partition("\n")[0])
            except Exception:
                log.exception("background step failed")
            stopping.wait(seconds)

    threading.Thread(target=loop, daemon=True).start()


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


def start_upkeep(settings: Settings, database: Database, storage: Folder, stopping: threading.Event) -> None:
    every(min(1, settings.lease_seconds / 5), Sweeper(database, settings.lease_seconds).tick, stopping)
    every(60, partial(janitor.trim_copies, database, storage, settings.cache_gb * 1e9), stopping)
