"""A worker's work: claim the best waiting task until none is left."""

import threading
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial

from core.errors import Unavailable
from store import files, janitor, queue, workers
from store.background import every
from store.database import Database, Unreachable
from store.settings import Settings
from store.sweeper import Sweeper
from store.tables import Job
from worker import ledger
from worker.attempt import Attempt
from worker.fitness import Fitness
from worker.messages import Assignment, Capacity
from worker.shift import Shift
from worker.trainer import Trainer

_CLEANING_SECONDS = 6 * 3600


class Runner:
    """One assignment at a time has the whole device. On a CPU, runs that could be packed take a core each instead."""

    def __init__(self, settings: Settings, trainer_command: Sequence[str], *, trains: bool = True) -> None:
        self.id = workers.new_id()
        self.stopping = threading.Event()
        self._settings, self._database = settings, Database(settings.database_url)
        self._storage, self._start_trainer = files.storage(settings), partial(Trainer, settings, trainer_command)
        self._idle: list[Trainer] = []
        self._capacity: Capacity | None = None
        self._trains, self._fitness = trains, Fitness(self.id, self._database, self._storage)
        self._busy = threading.Lock()

    def capacity(self) -> Capacity:
        """The first call starts a trainer, since only torch knows the device."""
        self._capacity = self._capacity or self._warm_trainer().capacity
        return self._capacity

    def start(self) -> None:
        """Sweep, check in and look for work unasked, so that none of it depends on the broker."""
        settings, database, storage = self._settings, self._database, self._storage
        Sweeper(database, settings.lease_seconds).start(self.stopping)
        every(min(1, settings.lease_seconds / 4), self._check_in, self.stopping)
        every(0.25, self.drain, self.stopping)
        every(_CLEANING_SECONDS, partial(janitor.clean, database, storage), self.stopping)
        every(60, partial(janitor.trim_copies, database, storage, settings.cache_gb * 1e9), self.stopping)

    def drain(self) -> None:
        with self._busy:
            try:
                if not self.stopping.is_set():
                    self._work_off()
            except Unavailable as no_trainer:
                self._pause(str(no_trainer))

    def _work_off(self) -> None:
        beside: set[Future[None]] = set()
        with ThreadPoolExecutor(1) as chores, ThreadPoolExecutor(self.capacity().lanes) as lanes:
            while not self.stopping.is_set():
                shift = self._claim(chores, beside=bool(beside)) if len(beside) < self.capacity().lanes else None
                if shift and shift.assignment.one_core:
                    beside.add(lanes.submit(self._work, shift))
                elif shift:
                    self._work(shift)
                elif beside:
                    ended, beside = wait(beside, timeout=1, return_when=FIRST_COMPLETED)
                    for lane in ended:
                        lane.result()
                else:
                    self._keep_warm(1)
                    return

    def stop(self) -> None:
        """Hand back the tasks in progress, with fresh checkpoints."""
        self.stopping.set()
        with self._busy:
            self._keep_warm(0)
        with suppress(*Unreachable), self._database.write() as session:
            workers.check_out(session, self.id)

    def _claim(self, chores: Executor, *, beside: bool) -> Shift | None:
        """The best waiting work. `beside` other runs it has to fit one core, or it waits until they have ended."""
        lease = self._settings.lease_seconds
        with suppress(*Unreachable):  # The sweeper logs an outage.
            if not self._fit():
                return None
            with self._database.read() as session:
                if not queue.has_work(session, packable=beside):
                    return None
            trainer = self._warm_trainer()
            with self._database.write() as session:
                devices = workers.devices_to_serve(session, self._trains_on())
                most = workers.share_of_runs(session, self.capacity().pack_size)
                tasks = [] if self.stopping.is_set() else queue.claim(session, self.id, lease, devices, most, beside)
                if not tasks:
                    return None
                job = session.get(Job, tasks[0].job_id) if tasks[0].job_id else None
                shares = self.capacity().lanes > 1 and tasks[0].pack is not None
                assignment = Assignment(
                    orders=[ledger.order_for(session, task) for task in tasks],
                    on_cpu=job is not None and job.device == "cpu",
                    one_core=shares and (beside or queue.has_work(session, packable=True)),
                )
            self._idle.remove(trainer)
            attempts = [Attempt(task, self._database, self._storage, lease, chores) for task in tasks]
            return Shift(trainer, assignment, attempts, self._settings, self.stopping)
        return None

    def _work(self, shift: Shift) -> None:
        shift.run()
        if shift.troubled:
            self._fitness.in_doubt = True
        self._idle.append(shift.trainer)

    def _fit(self) -> bool:
        if self._fitness.in_doubt:
            if fault := self._fitness.storage_fault():
                self._pause(fault)
                return False
            self._warm_trainer()
            self._fitness.report(None)
        return True

    def _pause(self, fault: str) -> None:
        self._fitness.report(fault)
        self.stopping.wait(1)

    def _warm_trainer(self) -> Trainer:
        while self._idle and not self._idle[0].alive:
            self._idle.pop(0).kill()
        if not self._idle:
            self._idle.insert(0, self._start_trainer())
        return self._idle[0]

    def _keep_warm(self, trainers: int) -> None:
        while len(self._idle) > trainers:
            self._idle.pop().kill()
        if trainers:
            self._warm_trainer()

    def _trains_on(self) -> str | None:
        return self.capacity().environment.device.partition(":")[0] if self._trains else None

    def _check_in(self) -> None:
        if self._capacity:
            environment, lease = self._capacity.environment, self._settings.lease_seconds
            with suppress(*Unreachable), self._database.write() as session:
                workers.check_in(session, self.id, environment, self._trains_on(), self._fitness.fault, lease)
