"""The Celery worker, as a process of its own or as a thread beside the API."""

import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import structlog
from celery import Celery, signals

from store.broker import WAKE, celery_app
from store.database import Database, Unreachable
from store.migrate import is_current
from store.settings import Settings
from worker.runner import Runner
from worker.trainer import child_command

_ALONE = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}

log = structlog.get_logger()


@contextmanager
def _running(settings: Settings, runner: Runner) -> Iterator[Celery]:
    app = celery_app(settings.broker_url)

    def wake() -> None:
        runner.drain()

    # The pool's threads look the task up in the default app.
    app.set_default()
    app.task(wake, name=WAKE, shared=False)
    # Before Celery is ready: with the broker down it never is, and the work must go on.
    runner.start()
    try:
        yield app
    finally:
        runner.stop()


def _await_migration(database: Database) -> None:
    """After a reboot or during an upgrade, a worker may be up before the database or the API."""
    for tries in itertools.count():
        try:
            with database.read() as session:
                if is_current(session):
                    return
            reason = "it is not migrated yet; start the API, or run `fewlabel migrate`"
        except Unreachable as error:
            reason = str(error).partition("\n")[0]
        if tries % 30 == 0:
            log.warning("waiting for the database", reason=reason)
        time.sleep(1)


def run_worker(settings: Settings, device: str, *, trains: bool) -> None:
    """Work until SIGTERM or SIGINT."""
    runner = Runner(settings, child_command(device), trains=trains)
    device = runner.capacity().environment.device
    _await_migration(Database(settings.database_url))
    log.info("worker ready", worker=runner.id, device=device)
    signals.worker_shutting_down.connect(lambda **_: runner.stopping.set(), weak=False)
    with _running(settings, runner) as app:
        app.Worker(quiet=True, loglevel="WARNING", **_ALONE).start()


@contextmanager
def embedded_worker(settings: Settings) -> Iterator[None]:
    with _running(settings, Runner(settings, child_command("auto"))) as app:
        threading.Thread(target=app.WorkController(**_ALONE).start, name="celery", daemon=True).start()
        yield
