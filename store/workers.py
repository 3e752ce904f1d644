"""Which workers are alive, and so why work waits."""

import os
import secrets
import socket
from collections.abc import Iterable
from math import ceil
from typing import Any

from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.orm import Session

from core.errors import Failure
from core.methods.registry import METHODS
from core.plan import Json
from core.specs.base import Record
from core.specs.experiment import Device
from core.specs.features import extractors
from store.database import now
from store.tables import Task, Worker

# One that checked in "later than now" has not done so since the clock was set back.
_ALIVE = (Worker.expires_at >= now()) & (Worker.seen_at <= now(1))


class Packages(Record):
    """The parts that packages can add: those that a worker has, or that a task needs."""

    methods: list[str] = []
    extractors: list[str] = []

    def lacks(self, needs: str) -> str:
        """In words, what a task with these `needs` misses here. Empty if nothing."""
        needed = Packages.model_validate_json(needs)
        missing = [f"the method '{name}'" for name in needed.methods if name not in self.methods]
        missing += [f"the extractor '{name}'" for name in needed.extractors if name not in self.extractors]
        return " and ".join(missing)


INSTALLED = Packages(methods=list(METHODS), extractors=list(extractors()))


def needs(*specs: Json) -> str:
    """For `Task.needs`, from resolved specs. Their parts, such as `clusters`, may name features too."""
    parts = [part for spec in specs for part in (spec, *spec.values()) if isinstance(part, dict)]
    features = {part["features"] for part in parts if "features" in part} - {"auto", "columns"}
    methods = {spec["method"] for spec in specs if "method" in spec}
    return Packages(methods=sorted(methods), extractors=sorted(features)).model_dump_json()


def runnable(session: Session, installed: Packages) -> ColumnElement[bool]:
    """The waiting tasks that need no more than this."""
    waiting = session.scalars(select(Task.needs).where(Task.state == "queued").distinct())
    return Task.needs.in_([each for each in waiting if not installed.lacks(each)])


def new_id() -> str:
    return f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"


def check_in(session: Session, id: str, lease_seconds: float, **columns: Any) -> None:
    news = columns | {"seen_at": now(), "expires_at": now(lease_seconds)}
    if not session.scalar(update(Worker).where(Worker.id == id).values(news).returning(Worker.id)):
        session.execute(delete(Worker).where(~_ALIVE))
        session.add(Worker(id=id, **news))


def check_out(session: Session, id: str) -> None:
    session.execute(delete(Worker).where(Worker.id == id))


def alive(session: Session) -> list[Worker]:
    return list(session.scalars(select(Worker).where(_ALIVE, ~Worker.is_api).order_by(Worker.id)))


def service_is_up(session: Session) -> bool:
    """Whether any worker or API uses this database."""
    return session.scalar(select(Worker.id).where(_ALIVE).limit(1)) is not None


def require_well(session: Session) -> None:
    """The health check of a worker's container."""
    here = [worker for worker in alive(session) if worker.id.rsplit("-", 2)[0] == socket.gethostname()]
    if all(worker.paused for worker in here):
        raise Failure(here[0].paused if here else "No worker on this host has checked in within its lease.")


def devices_to_serve(session: Session, trains: str | None, installed: Packages = INSTALLED) -> list[Device]:
    """The values of a spec's `device` that a worker takes. A GPU worker takes `cpu` only if nobody else will."""
    if trains != "cuda":
        return ["auto", "cpu"] if trains else []
    cpus = [worker for worker in alive(session) if worker.trains == "cpu" and not worker.paused]
    covered = any(not _lacks(worker, installed.model_dump_json()) for worker in cpus)
    return ["auto", "cuda"] if covered else ["auto", "cuda", "cpu"]


def share_of_runs(session: Session, pack_size: int) -> int:
    """The most runs that a worker should pack, so that the other idle GPUs get theirs."""
    if pack_size == 1:
        return 1
    busy = set(session.scalars(select(Task.worker).where(Task.state == "running")))
    idle = sum(worker.trains == "cuda" and not worker.paused and worker.id not in busy for worker in alive(session))
    waiting = session.scalars(select(func.count(Task.pack)).where(Task.state == "queued")).one()
    return max(1, min(pack_size, ceil(waiting / max(idle, 1))))


def _lacks(worker: Worker, needs: str) -> str:
    return Packages.model_validate(worker.environment).lacks(needs)


def why_waiting(workers: list[Worker], device: Device | None, needs: Iterable[str]) -> str | None:
    """Why none of the live `workers` can take tasks with one of these `needs`. Only runs have a `device`."""
    if not workers:
        return "No worker is ready. Unless one is just starting, start one with `fewlabel worker`."
    if not (training := [worker for worker in workers if worker.trains or not device]):
        return "Every live worker was started with --no-training. Start one without it."
    if not (fitting := [worker for worker in training if device != "cuda" or worker.trains == "cuda"]):
        advice = "It asks for device 'cuda', and no live worker has a GPU. Start one, or submit it with device 'auto'."
        return " ".join([advice, *{each.environment["note"] for each in training if each.environment.get("note")}])
    for each in needs:
        if not (able := [worker for worker in fitting if not _lacks(worker, each)]):
            cure = "Install the package that adds it on a worker, and restart that."
            return f"No live worker has all that it needs: one lacks {_lacks(fitting[0], each)}. {cure}"
        if all(worker.paused for worker in able):
            return f"Its workers have paused. {able[0].paused}"
    return None


def why_task_waits(session: Session, task: Task) -> str | None:
    """For a selection or a prediction."""
    return why_waiting(alive(session), None, [task.needs]) if task.state == "queued" else None
