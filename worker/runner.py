"""A worker's work: claim the best waiting task until none is left."""

import contextlib
import os
import secrets
import socket
import threading
from collections.abc import Sequence

import structlog

from store import queue, workers
from store.database import Database, Unreachable
from store.settings import Settings
from store.sweeper import Sweeper, every
from worker import ledger
from worker.attempt import Attempt
from worker.trainer import Trainer

log = structlog.get_logger()


class Runner:
    def __init__(self, settings: Settings, trainer_command: Sequence[str]) -> None:
        self.id = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        self.stopping = threading.Event()
        self._settings, self._database = settings, Database(settings.database_url)
        self._command = trainer_command
        self._trainer: Trainer | None = None
        self._busy = threading.Lock()

    def start(self) -> None:
        """Sweep, check in and look for work every second, so that none of it depends on the broker."""
        lease = self._settings.lease_seconds
        Sweeper(self._database, lease).start(self.stopping)
        every(min(1, lease / 4), self._check_in, self.stopping)
        every(1, self.drain, self.stopping)

    def warm_up(self) -> Trainer:
        if not (self._trainer and self._trainer.alive):
            self._trainer = Trainer(self._settings, self._command)
        return self._trainer

    def drain(self) -> None:
        with self._busy, contextlib.suppress(*Unreachable):  # The sweeper logs an outage.
            while not self.stopping.is_set():
                trainer = self.warm_up()
                with self._database.read() as session:
                    if not queue.has_work(session) or self.stopping.is_set():
                        return
                with self._database.write() as session:
                    if not (task := queue.claim(session, self.id, self._settings.lease_seconds)):
                        return
                    order = ledger.order_for(session, task)
                Attempt(task, trainer, self._database, self._settings, self.stopping).run(order)

    def stop(self) -> None:
        """Hand back the task in progress, with a fresh checkpoint."""
        self.stopping.set()
        with self._busy:
            if self._trainer:
                self._trainer.kill()
        with contextlib.suppress(*Unreachable), self._database.write() as session:
            workers.check_out(session, self.id)

    def _check_in(self) -> None:
        if self._trainer:
            with contextlib.suppress(*Unreachable), self._database.write() as session:
                workers.check_in(session, self.id, self._trainer.environment, "cpu", None, self._settings.lease_seconds)
