"""The queue protocol. The database is the only truth; a broker message merely wakes a worker.

A claim raises the task's `attempt`, and every later write of that worker is conditional on it. So a worker
that was cancelled, or lost its lease, changes nothing, however late it finds out.
"""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, and_, func, select, update
from sqlalchemy.orm import InstrumentedAttribute, Session, aliased

from store.clock import now
from store.tables import OPEN, Job, Task

MAX_LOSSES = 3
_RELEASED = {"worker": None, "lease_until": None}


class LeaseLost(Exception):
    """The task was cancelled or deleted, or belongs to a later attempt."""


def _change(session: Session, *where: ColumnElement[bool], **values: Any) -> list[str]:
    """Update the matching tasks and give their ids."""
    statement = update(Task).where(*where).values(**values).returning(Task.id)
    return list(session.scalars(statement, execution_options={"synchronize_session": False}))


def _held(task: Task) -> ColumnElement[bool]:
    return and_(Task.id == task.id, Task.attempt == task.attempt, Task.state == "running")


def _fenced(session: Session, task: Task, **values: Any) -> None:
    if not _change(session, _held(task), **values):
        raise LeaseLost(task.id)


def has_work(session: Session) -> bool:
    return session.scalar(select(Task.id).where(Task.state == "queued").limit(1)) is not None


def claim(session: Session, worker: str, lease_seconds: float) -> Task | None:
    """Take the best waiting task: short work before training, then the owner and the job served longest ago."""
    lanes = select(Task.owner, Task.job_id).where(Task.state == "queued").distinct().subquery()

    def served(column: InstrumentedAttribute[Any]) -> ColumnElement[Any]:
        last = select(func.max(Task.started_at)).where(column == lanes.c[column.key])
        return last.scalar_subquery().asc().nulls_first()

    order = (lanes.c.job_id.is_not(None), served(Task.owner), served(Task.job_id), lanes.c.job_id)
    for owner, job_id in session.execute(select(lanes).order_by(*order)).all():
        waiting = aliased(Task)
        first = (
            select(waiting.id)
            .where(waiting.state == "queued", waiting.owner == owner, waiting.job_id == job_id)
            .order_by(waiting.id if job_id else waiting.created_at)
            .limit(1)
            .with_for_update(skip_locked=True)
        )
        # Both the row lock and the second look at the state are needed, or two workers take one task.
        for id in _change(
            session,
            Task.id == first.scalar_subquery(),
            Task.state == "queued",
            state="running",
            attempt=Task.attempt + 1,
            worker=worker,
            lease_until=now(lease_seconds),
            started_at=now(),
        ):
            return session.get_one(Task, id, populate_existing=True)
    return None


def renew(session: Session, task: Task, lease_seconds: float, progress: float, checkpoint: str | None) -> None:
    _fenced(session, task, lease_until=now(lease_seconds), progress=progress, checkpoint=checkpoint)


def succeed(session: Session, task: Task, notes: list[str]) -> None:
    """Write the results in the same transaction, after this."""
    _fenced(
        session,
        task,
        state="succeeded",
        progress=1,
        notes=notes,
        checkpoint=None,
        finished_at=now(),
        **_RELEASED,
    )


def fail(session: Session, task: Task, code: str, message: str) -> None:
    """For faults that another attempt would meet again."""
    _fenced(session, task, state="failed", error_code=code, error_message=message, finished_at=now(), **_RELEASED)


def hand_back(session: Session, task: Task) -> None:
    """A worker that shuts down in good order costs the task nothing."""
    _fenced(session, task, state="queued", **_RELEASED)


def lose(session: Session, task: Task, cause: str) -> None:
    if not _lose(session, _held(task), cause):
        raise LeaseLost(task.id)


def sweep(session: Session) -> Sequence[Task]:
    """Count a loss against every task whose lease has expired."""
    expired = select(Task).where(Task.state == "running", Task.lease_until < now())
    if tasks := session.scalars(expired.with_for_update(skip_locked=True)).all():
        _lose(session, Task.id.in_([task.id for task in tasks]), "its worker stopped answering")
    return tasks


def _lose(session: Session, which: ColumnElement[bool], cause: str) -> list[str]:
    lost = _change(session, which, state="queued", losses=Task.losses + 1, **_RELEASED)
    _change(
        session,
        Task.id.in_(lost),
        Task.losses >= MAX_LOSSES,
        state="failed",
        error_code="lost",
        error_message=f"Lost {MAX_LOSSES} times, last because {cause}. Check the workers, then retry.",
        finished_at=now(),
    )
    return lost


def cancel(session: Session, job_id: str) -> list[str]:
    """Final at once. A worker finds out at its next renewal and stops its trainer."""
    return _change(
        session,
        Task.job_id == job_id,
        Task.state.in_(OPEN),
        state="cancelled",
        finished_at=now(),
        **_RELEASED,
    )


def retry(session: Session, job_id: str) -> list[str]:
    """Queue a job's failed and cancelled runs again. They resume from their checkpoints."""
    return _change(
        session,
        Task.job_id == job_id,
        Task.state.in_(("failed", "cancelled")),
        state="queued",
        losses=0,
        error_code=None,
        error_message=None,
        finished_at=None,
    )


def pulses(session: Session, ids: list[str]) -> dict[str, object]:
    """For each of these tasks and jobs, a value that changes when its state or progress does. Cheap for any job."""
    tasks = select(Task.id, Task.state, Task.progress).where(Task.id.in_(ids))
    own = select(Task.id).where(Task.job_id == Job.id)
    running = own.where(Task.state == "running")
    jobs = select(
        Job.id,
        own.where(Task.state == "queued").exists(),
        own.with_only_columns(func.max(Task.started_at)).scalar_subquery(),
        running.with_only_columns(func.sum(Task.progress + 1)).scalar_subquery(),
    ).where(Job.id.in_(ids))
    return {row[0]: row for query in (tasks, jobs) for row in session.execute(query)}
