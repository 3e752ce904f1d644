"""The Celery worker, as a process of its own or as a thread beside the API."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import structlog
from celery import Celery, signals

from store.broker import WAKE, celery_app
from store.settings import Settings
from worker.runner import Runner
from worker.trainer import child_command

_ALONE = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}


@contextmanager
def _running(settings: Settings, runner: Runner) -> Iterator[Celery]:
    app = celery_app(settings.broker_url)

    def wake() -> None:
        runner.drain()

    app.task(wake, name=WAKE, shared=False)
    # Before Celery is ready: with the broker down it never is, and the work must go on.
    runner.start()
    try:
        yield app
    finally:
        runner.stop()


def run_worker(settings: Settings, device: str) -> None:
    """Work until SIGTERM or SIGINT."""
    runner = Runner(settings, child_command(device))
    structlog.get_logger().info("worker ready", worker=runner.id, device=runner.warm_up().environment.device)
    signals.worker_shutting_down.connect(lambda **_: runner.stopping.set(), weak=False)
    with _running(settings, runner) as app:
        app.Worker(quiet=True, loglevel="WARNING", **_ALONE).start()


@contextmanager
def embedded_worker(settings: Settings) -> Iterator[None]:
    with _running(settings, Runner(settings, child_command("auto"))) as app:
        threading.Thread(target=app.WorkController(**_ALONE).start, name="celery", daemon=True).start()
        yield
