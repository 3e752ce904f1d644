"""The Celery worker, in a process of its own or beside the API."""

import itertools
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import structlog

from store.broker import WAKE, celery_app
from store.database import Database, Unreachable
from store.migrate import is_current
from store.settings import Settings
from worker.runner import Runner
from worker.trainer import CHILD_COMMAND

log = structlog.get_logger()


@contextmanager
def _running(settings: Settings, runner: Runner) -> Iterator[None]:
    """Celery has a thread, and leaves signals and logging to us."""
    app = celery_app(settings.broker_url)

    def wake() -> None:
        runner.drain()

    # The pool's threads look the task up in the default app.
    app.set_default()
    app.task(wake, name=WAKE, shared=False)
    celery = app.WorkController(without_gossip=True, without_mingle=True, without_heartbeat=True)
    threading.Thread(target=celery.start, name="celery", daemon=True).start()
    # Not once Celery is ready: with the broker down it never is, and the work must go on.
    runner.start()
    try:
        yield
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
    runner = Runner(settings, CHILD_COMMAND, device, trains=trains)
    device = runner.capacity().environment.device
    _await_migration(Database(settings.database_url))
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        # Only noted, so that a second one cannot cut the hand-back short.
        signal.signal(number, lambda received, _: signals.append(received))
    with _running(settings, runner):
        log.info("worker ready", worker=runner.id, device=device)
        while not signals:
            time.sleep(0.1)
        log.info("worker stopping", worker=runner.id)


def embedded_worker(settings: Settings, device: str) -> AbstractContextManager[None]:
    runner = Runner(settings, CHILD_COMMAND, device)
    if device not in ("auto", "cpu"):
        runner.capacity()  # A device that cannot be used is refused at the start. Otherwise the API need not wait.
    return _running(settings, runner)
