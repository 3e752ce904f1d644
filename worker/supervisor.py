"""A trainer at work on one batch: the lease loop."""

import threading
from collections.abc import Sequence
from time import monotonic

from store.settings import Settings
from worker.attempt import Attempt
from worker.messages import Batch, Checkpointed, Dropped, Failed, Lost, Ready, Result, Stop
from worker.trainer import Trainer

# How long a trainer has to save a checkpoint and stop before it is killed.
_GRACE_SECONDS = 5
_RENEWALS_PER_SECOND = 16


class Supervisor:
    """Renews the leases while the trainer works, passes on a cancel, and kills a trainer that has stalled."""

    def __init__(
        self,
        trainer: Trainer,
        batch: Batch,
        attempts: Sequence[Attempt],
        settings: Settings,
        stopping: threading.Event,
    ) -> None:
        self.trainer, self.batch = trainer, batch
        self._open = {attempt.task.id: attempt for attempt in attempts}
        self._settings, self._stopping = settings, stopping
        self._told_to_stop: set[str] = set()
        self.troubled = False
        """Whether the trainer, or its machine, may be to blame for a result."""
        self.room: dict[str, int] = {}
        """The bytes that each task needs, for those whose files storage refused."""

    @property
    def trains(self) -> bool:
        return self.batch.requests[0].kind == "run"

    def run(self) -> None:
        self.trainer.send(self.batch)
        try:
            self._follow()
        finally:
            if self.troubled or self._open:
                self.trainer.kill()  # Its state is unknown; the next task gets a new one.

    def _follow(self) -> None:
        settings = self._settings
        interval = min(max(0.5, len(self._open) / _RENEWALS_PER_SECOND), settings.lease_seconds / 4)
        heard = renewed = patient_since = monotonic()
        while self._open:
            event = self.trainer.next_event(timeout=renewed + interval - monotonic())
            assert not isinstance(event, Ready)
            if isinstance(event, Result):
                self._end(event)
            elif event and event.task in self._open:
                self._open[event.task].hear(event)
            if isinstance(event, Checkpointed | Result):
                patient_since = monotonic()  # A large pack takes a while to save.
            if event:
                heard = monotonic()
            elif monotonic() - heard > settings.stall_seconds:
                self.trainer.kill()
                self._end(Lost(cause=f"the trainer made no progress for {settings.stall_seconds:g} seconds"))

            if monotonic() - renewed >= interval:
                # After one write has found the database away, the others would only wait for it too.
                all(attempt.renew() for attempt in self._open.values())
                renewed = monotonic()
            if self._open.keys() - self._told_to_stop:
                patient_since = monotonic()
                self._pass_on_stops()
            elif self._open and monotonic() - patient_since > _GRACE_SECONDS:
                self.trainer.kill()
                self._end(Dropped())

    def _pass_on_stops(self) -> None:
        for id in self._open.keys() - self._told_to_stop:
            if self._stopping.is_set() or not self._open[id].held:
                self.trainer.send(Stop(task=id))
                self._told_to_stop.add(id)

    def _end(self, result: Result) -> None:
        self.troubled |= isinstance(result, Lost) or (isinstance(result, Failed) and result.code == "internal_error")
        if isinstance(result, Lost) and result.room:
            self.room[result.task] = result.room
        for id in [result.task] if result.task else list(self._open):
            self._open.pop(id).end(result, self._stopping)
