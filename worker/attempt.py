"""One attempt at one task: the lease loop."""

import threading
import time
from time import monotonic

import structlog
from sqlalchemy.exc import SQLAlchemyError

from core.specs.results import HistoryPoint
from store import files, janitor, queue, runs
from store.database import Database, Unreachable
from store.settings import Settings
from store.tables import Task
from worker import ledger
from worker.messages import Checkpointed, Done, Dropped, Ending, Failed, Lost, Order, Progress, Recorded, Stop
from worker.trainer import Trainer

# How long a trainer has to save a checkpoint and stop before it is killed.
_GRACE_SECONDS = 5


class Attempt:
    """Renews the lease while the trainer works, passes on a cancel, and kills a trainer that has stalled."""

    def __init__(
        self, task: Task, trainer: Trainer, database: Database, settings: Settings, stopping: threading.Event
    ) -> None:
        self._task, self._trainer, self._database = task, trainer, database
        self._settings, self._stopping, self._storage = settings, stopping, files.storage(settings)
        self._log = structlog.get_logger().bind(job=task.job_id, task=task.id, attempt=task.attempt)
        self._held = True
        # What the trainer has reported, until the database has it.
        self._progress, self._points = task.progress, list[HistoryPoint]()
        self._checkpoints = [task.checkpoint] if task.checkpoint else []

    def run(self, order: Order) -> None:
        self._log.info("started", kind=self._task.kind, resumed=bool(order.checkpoint))
        self._trainer.send(order)
        ending = self._follow()
        if isinstance(ending, Lost) or (isinstance(ending, Failed) and ending.code == "internal_error"):
            self._trainer.kill()  # Its state is unknown; the next task gets a new one.
        while not self._write(ending) and not self._stopping.is_set():
            time.sleep(1)
        details = ending.model_dump(include={"code", "cause"})
        self._log.info(ending.type if self._held else "abandoned: cancelled, deleted or taken over", **details)
        janitor.tidy(self._database, self._storage, self._task)

    def _follow(self) -> Ending:
        interval = min(0.5, self._settings.lease_seconds / 4)
        heard = renewed = monotonic()
        deadline = None
        while True:
            event = self._trainer.next_event(timeout=renewed + interval - monotonic())
            match event:
                case Done() | Failed() | Lost() | Dropped():
                    return event
                case Progress(fraction=fraction):
                    self._progress = max(self._progress, fraction)
                case Recorded(point=point):
                    self._points.append(point)
                case Checkpointed(key=key):
                    self._checkpoints.append(key)
            if event:
                heard = monotonic()
            elif monotonic() - heard > self._settings.stall_seconds:
                return Lost(cause=f"the trainer made no progress for {self._settings.stall_seconds:g} seconds")

            if monotonic() - renewed >= interval:
                self._write()
                renewed = monotonic()
            if deadline is None and (self._stopping.is_set() or not self._held):
                self._trainer.send(Stop())
                deadline = monotonic() + _GRACE_SECONDS
            if deadline and monotonic() > deadline:
                self._trainer.kill()
                return Dropped()

    def _write(self, ending: Ending | None = None) -> bool:
        """Renew the lease with the news, and end it if `ending` is given. False if the database is away."""
        if self._held:
            checkpoint = self._checkpoints[-1] if self._checkpoints else None
            try:
                with self._database.write() as session:
                    queue.renew(session, self._task, self._settings.lease_seconds, self._progress, checkpoint)
                    runs.extend_history(session, self._task.id, self._points)
                    if ending:
                        ledger.close(session, self._task, ending)
            except queue.LeaseLost:
                self._held = False
            except Unreachable as error:
                self._log.warning("database unreachable", error=type(error).__name__)
                return False
            except SQLAlchemyError:
                self._log.exception("the database refused a write")
                self._points = []
                if isinstance(ending, Done):
                    message = "The database refused the results. The worker's log has more."
                    return self._write(Failed(code="internal_error", message=message))
                return True
        # Only the checkpoint that the row names is of use: the newest, or the last one written before the loss.
        keep = self._checkpoints[-1:] if self._held else self._checkpoints[:1]
        for key in set(self._checkpoints) - set(keep):
            self._storage.path(key).unlink(missing_ok=True)
        self._checkpoints, self._points = keep, []
        return True
