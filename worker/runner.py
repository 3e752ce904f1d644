"""A worker's work: claim the best waiting task until none is left."""

import threading
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial

import structlog
from sqlalchemy import ColumnElement
from sqlalchemy.orm import Session

from core.errors import Unavailable
from store import files, janitor, queue, workers
from store.background import every, start_upkeep
from store.database import Database, Unreachable
from store.settings import Settings
from store.tables import Job, Task
from worker.attempt import Attempt, request_for
from worker.health import Health
from worker.messages import Batch, Capacity
from worker.supervisor import Supervisor
from worker.trainer import Trainer, Trainers

_CLEANING_SECONDS = 6 * 3600
_LOOK_SECONDS = 0.25

log = structlog.get_logger()


class Runner:
    """One batch of runs at a time has the whole device; on a CPU, runs that could be packed take a core each.

    Beside them goes one short task: an import, a selection or a prediction. Neither kind waits for the other.
    """

    def __init__(
        self, settings: Settings, trainer_command: Sequence[str], device: str = "auto", *, trains: bool = True
    ) -> None:
        self.id, self.installed = workers.new_id(), workers.INSTALLED
        self.stopping = threading.Event()
        self._settings, self._database = settings, Database(settings.database_url)
        self._storage, self._trainers = files.storage(settings), Trainers(settings, trainer_command)
        self._device, self._trains = device, trains
        self._capacity: Capacity | None = None
        self._health = Health(self.id, self._database, self._storage)
        self._gpu_crowded = False
        """Whether short work has found no room beside the runs on the GPU, and so takes the CPU until they end."""
        self._busy = threading.Lock()

    def capacity(self) -> Capacity:
        """The first call starts a trainer, since only torch knows the device. It settles what `auto` means."""
        if not self._capacity:
            capacity = self._trainers.warm(self._device).capacity
            self._device, self._capacity = capacity.environment.device, capacity
            if self._capacity.note:
                log.warning(self._capacity.note, worker=self.id)
                self._trainers.keep(0)  # That one has touched the GPU, and torch would do so again.
        return self._capacity

    def start(self) -> None:
        """Sweep, check in and look for work unasked, so that none of it depends on the broker."""
        settings, database, storage = self._settings, self._database, self._storage
        start_upkeep(settings, database, storage, self.stopping)
        every(min(1, settings.lease_seconds / 4), self._check_in, self.stopping)
        every(_LOOK_SECONDS, self.drain, self.stopping)
        every(_CLEANING_SECONDS, partial(janitor.clean, database, storage), self.stopping)

    def drain(self) -> None:
        with self._busy:
            try:
                if not self.stopping.is_set():
                    self._work_off()
            except Unavailable as no_trainer:
                self._health.report(str(no_trainer))
            if self._health.fault:
                self.stopping.wait(1)

    def stop(self) -> None:
        """Hand back the tasks in progress, with fresh checkpoints."""
        self.stopping.set()
        with self._busy:
            self._trainers.keep(0)
        with suppress(*Unreachable), self._database.write() as session:
            workers.check_out(session, self.id)

    def _work_off(self) -> None:
        working: dict[Future[None], Supervisor] = {}
        with ThreadPoolExecutor(1) as chores, ThreadPoolExecutor(self.capacity().lanes + 1) as threads:
            while True:
                before = len(working)
                for supervisor in self._claim_what_fits(list(working.values()), chores):
                    working[threads.submit(supervisor.run)] = supervisor
                if not working:
                    break
                for ended in wait(working, 0 if len(working) > before else _LOOK_SECONDS, FIRST_COMPLETED).done:
                    self._release(working.pop(ended), ended.exception())
        # One for runs, and one for the short work beside them.
        self._trainers.keep(2)
        if not self.stopping.is_set() and not self._health.fault:
            self._trainers.warm(self._device)

    def _claim_what_fits(self, working: Collection[Supervisor], chores: Executor) -> Iterator[Supervisor]:
        """Lazily, so that the lease of one is being renewed while the trainer of the next starts."""
        if self.stopping.is_set():
            return
        runs = [each for each in working if each.trains]
        self._gpu_crowded &= bool(runs)
        try:
            self._health.check(lambda: runs or self._trainers.warm(self._device))
            if self._health.stores and len(runs) == len(working) and (short := self._claim([None], chores)):
                yield short
            has_lane = len(runs) < self.capacity().lanes and all(each.batch.one_core for each in runs)
            if self._trains and has_lane and not self._health.fault:
                with self._database.read() as session:
                    kinds = workers.devices_to_serve(session, self._trains_on(), self.installed)
                if run := self._claim(kinds, chores, beside=bool(runs)):
                    yield run
        except Unreachable:
            pass  # The sweeper logs an outage.
        except Unavailable as no_trainer:
            self._health.report(str(no_trainer))
        except Exception:
            log.exception("claiming failed", worker=self.id)  # The work in hand still needs this loop.

    def _claim(self, kinds: Collection[queue.Kind], chores: Executor, *, beside: bool = False) -> Supervisor | None:
        """The best waiting work. `beside` other runs it has to fit one core, or it waits until they have ended."""
        lease, capacity = self._settings.lease_seconds, self.capacity()
        with self._database.read() as session:
            runnable = workers.runnable(session, self.installed)
            waiting = [kind for kind in kinds if queue.has_work(session, kind, runnable)]
            if not waiting or (beside and not _packable(session, waiting, runnable)):
                return None
        trainers = {kind: self._trainer_for(kind) for kind in waiting}
        with self._database.write() as session:
            most = workers.share_of_runs(session, capacity.pack_size)
            if self.stopping.is_set():
                return None
            if not (tasks := queue.claim(session, self.id, lease, waiting, most, beside, runnable)):
                return None
            trainer = trainers[session.get_one(Job, tasks[0].job_id).device if tasks[0].job_id else None]
            shares = capacity.lanes > 1 and tasks[0].pack is not None
            batch = Batch(
                requests=[request_for(session, task) for task in tasks],
                one_core=shares and (beside or _packable(session, waiting, runnable)),
            )
        attempts = [Attempt(task, self._database, self._storage, lease, chores) for task in tasks]
        return Supervisor(self._trainers.take(trainer), batch, attempts, self._settings, self.stopping)

    def _trainer_for(self, kind: queue.Kind) -> Trainer:
        if kind is None and self._device != "cpu":
            with suppress(Unavailable):
                return self._trainers.warm("cpu" if self._gpu_crowded else self._device)
            self._gpu_crowded = True
        return self._trainers.warm("cpu" if kind in (None, "cpu") else self._device)

    def _release(self, supervisor: Supervisor, error: BaseException | None) -> None:
        if error:
            log.error("a supervisor failed", worker=self.id, exc_info=error)
        if supervisor.troubled:
            self._health.doubt(supervisor.room)
            self._gpu_crowded |= not supervisor.trains
        self._trainers.give_back(supervisor.trainer)

    def _trains_on(self) -> str | None:
        return self._device.partition(":")[0] if self._trains else None

    def _check_in(self) -> None:
        if capacity := self._capacity:
            trains, fault, lease = self._trains_on(), self._health.fault, self._settings.lease_seconds
            environment = capacity.environment.model_dump() | self.installed.model_dump() | {"note": capacity.note}
            with suppress(*Unreachable), self._database.write() as session:
                workers.check_in(session, self.id, lease, environment=environment, trains=trains, paused=fault)


def _packable(session: Session, kinds: Collection[queue.Kind], among: ColumnElement[bool]) -> bool:
    return any(queue.has_work(session, kind, among & Task.pack.is_not(None)) for kind in kinds)
