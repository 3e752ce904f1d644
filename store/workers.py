"""Which workers are alive, and so why work waits."""

import os
import secrets
import socket
from math import ceil

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from core.errors import Failure
from core.specs.experiment import Device
from core.specs.results import Environment
from store.database import now
from store.tables import Task, Worker

# One that checked in "later than now" has not done so since the clock was set back.
_ALIVE = (Worker.expires_at >= now()) & (Worker.seen_at <= now(1))


def new_id() -> str:
    return f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"


def check_in(
    session: Session,
    id: str,
    environment: Environment,
    trains: str | None,
    paused: str | None,
    lease_seconds: float,
    note: str | None = None,
) -> None:
    news = {"seen_at": now(), "expires_at": now(lease_seconds), "paused": paused}
    seen = update(Worker).where(Worker.id == id).values(news).returning(Worker.id)
    if not session.scalar(seen):
        session.execute(delete(Worker).where(~_ALIVE))
        session.add(Worker(id=id, environment=environment.model_dump() | {"note": note}, trains=trains, **news))


def check_out(session: Session, id: str) -> None:
    session.execute(delete(Worker).where(Worker.id == id))


def alive(session: Session) -> list[Worker]:
    return list(session.scalars(select(Worker).where(_ALIVE).order_by(Worker.id)))


def require_well(session: Session) -> None:
    """The health check of a worker's container."""
    here = [worker for worker in alive(session) if worker.id.rsplit("-", 2)[0] == socket.gethostname()]
    if all(worker.paused for worker in here):
        raise Failure(here[0].paused if here else "No worker on this host has checked in within its lease.")


def devices_to_serve(session: Session, trains: str | None) -> list[Device]:
    """The values of a spec's `device` that a worker takes. A GPU worker takes `cpu` only if nobody else will."""
    if trains != "cuda":
        return ["auto", "cpu"] if trains else []
    covered = any(worker.trains == "cpu" and not worker.paused for worker in alive(session))
    return ["auto", "cuda"] if covered else ["auto", "cuda", "cpu"]


def share_of_runs(session: Session, pack_size: int) -> int:
    """The most runs that a worker should pack, so that the other idle GPUs get theirs."""
    if pack_size == 1:
        return 1
    busy = set(session.scalars(select(Task.worker).where(Task.state == "running")))
    idle = sum(worker.trains == "cuda" and not worker.paused and worker.id not in busy for worker in alive(session))
    waiting = session.scalars(select(func.count(Task.pack)).where(Task.state == "queued")).one()
    return max(1, min(pack_size, ceil(waiting / max(idle, 1))))


def why_waiting(workers: list[Worker], device: Device) -> str | None:
    """Why none of the live `workers` can take a job's runs. None if one can."""
    if not workers:
        return "No worker is ready. Unless one is just starting, start one with `fewlabel worker`."
    if not (training := [worker for worker in workers if worker.trains]):
        return "Every live worker was started with --no-training. Start one without it."
    if not (able := [worker for worker in training if device != "cuda" or worker.trains == "cuda"]):
        advice = "It asks for device 'cuda', and no live worker has a GPU. Start one, or submit it with device 'auto'."
        return " ".join([advice, *{each.environment["note"] for each in training if each.environment.get("note")}])
    return f"Its workers have paused. {able[0].paused}" if all(worker.paused for worker in able) else None
