"""Which workers are alive. This is for people to read; the queue does not depend on it."""

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from core.specs.results import Environment
from store.clock import now
from store.tables import Worker


def check_in(session: Session, id: str, environment: Environment, lease_seconds: float) -> None:
    if not session.scalar(update(Worker).where(Worker.id == id).values(seen_at=now()).returning(Worker.id)):
        session.execute(delete(Worker).where(Worker.seen_at < now(-lease_seconds)))
        session.add(Worker(id=id, environment=environment.model_dump()))


def check_out(session: Session, id: str) -> None:
    session.execute(delete(Worker).where(Worker.id == id))


def alive(session: Session, lease_seconds: float) -> list[Worker]:
    return list(session.scalars(select(Worker).where(Worker.seen_at >= now(-lease_seconds)).order_by(Worker.id)))
