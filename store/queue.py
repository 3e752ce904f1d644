"""The queue protocol. The database is the only truth; a broker message merely wakes a worker.

A claim raises the task's `attempt`, and every later write of that worker is conditional on it. So a worker
that was cancelled, or lost its lease, changes nothing, however late it finds out.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, case, func, select, true, update
from sqlalchemy.orm import InstrumentedAttribute, Session

from core.specs.experiment import Device
from store.database import now
from store.tables import OPEN, Job, Task

MAX_LOSSES = 3
RETRIABLE = ("lost", "internal_error")
"""The error codes of an import whose file was not at fault, and is kept."""
_ANY = true()
_RELEASED = {"worker": None, "lease_until": None}
_ENDED = {**_RELEASED, "finished_at": now()}
_AFRESH = {"state": "queued", "losses": 0, "error_code": None, "error_message": None, "finished_at": None}

Kind = Device | None
"""Of work: the runs of jobs that ask for this device, or None for imports, selections and predictions."""
Lease = tuple[int, datetime | None]
"""A running task's attempt and `lease_until`. Every renewal changes it."""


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


def has_work(session: Session, kind: Kind, among: ColumnElement[bool]) -> bool:
    waiting = select(Task.id).where(Task.state == "queued", among).limit(1)
    waiting = waiting.join(Job).where(Job.device == kind) if kind else waiting.where(Task.job_id.is_(None))
    return session.scalar(waiting) is not None


def claim(
    session: Session,
    worker: str,
    lease_seconds: float,
    kinds: Collection[Kind] = (None, "auto", "cpu"),
    most: int = 1,
    packable_only: bool = False,
    among: ColumnElement[bool] = _ANY,
) -> Sequence[Task]:
    """Take the best waiting task of these `kinds`, and with it up to `most` runs in all that can train as one pack.

    With `packable_only` it takes nothing if the best task needs a worker to itself, rather than let others pass it.
    """
    for owner, job_id, device in session.execute(_lines(kinds)).all():
        waiting = select(Task.id).filter_by(state="queued", owner=owner, job_id=job_id).where(among)
        waiting = waiting.order_by(Task.id if job_id else Task.created_at).with_for_update(skip_locked=True)
        if not (first := session.execute(waiting.add_columns(Task.pack).limit(1)).first()):
            continue
        if packable_only and first.pack is None:
            break
        # A pack on a CPU would round a run's numbers differently.
        packs = first.pack is not None and most > 1 and device != "cpu"
        ids = session.scalars(waiting.filter_by(pack=first.pack).limit(most)).all() if packs else [first.id]
        # Both the row locks and the second look at the state are needed, or two workers take one task.
        leased = {"attempt": Task.attempt + 1, "worker": worker, "lease_until": now(lease_seconds), "started_at": now()}
        if taken := _change(session, Task.id.in_(ids), Task.state == "queued", state="running", **leased):
            fresh = select(Task).where(Task.id.in_(taken)).order_by(Task.id).execution_options(populate_existing=True)
            return session.scalars(fresh).all()
    return []


def _lines(kinds: Collection[Kind]) -> Select[str, str | None, Device]:
    """Each job with waiting runs, and each owner's short work, best first.

    First comes the owner with the fewest busy workers, or else the one who was served longest ago. Of that owner's
    work the short goes first, then the job with the highest priority, or else the one served longest ago.
    """
    lines = select(Task.owner, Task.job_id).where(Task.state == "queued").distinct().subquery()

    # Short work and training have their own turns: neither costs an owner one at the other.
    counts = lines.c.job_id.is_(None) == Task.job_id.is_(None)

    def served(column: InstrumentedAttribute[Any]) -> ColumnElement[Any]:
        last = select(func.max(Task.started_at)).where(column == lines.c[column.key], counts)
        return last.scalar_subquery().asc().nulls_first()

    busy = select(func.count(Task.worker.distinct())).where(
        Task.state == "running", Task.owner == lines.c.owner, counts
    )
    return (
        select(lines.c.owner, lines.c.job_id, Job.device)
        .outerjoin(Job, Job.id == lines.c.job_id)
        .where(func.coalesce(Job.device, "").in_([kind or "" for kind in kinds]))
        .order_by(busy.scalar_subquery(), served(Task.owner), Job.id.is_not(None))
        .order_by(Job.priority.desc(), served(Task.job_id), Job.id)
    )


def renew(session: Session, task: Task, lease_seconds: float, progress: float, checkpoint: str | None) -> None:
    _fenced(session, task, lease_until=now(lease_seconds), progress=progress, checkpoint=checkpoint)


def succeed(session: Session, task: Task, notes: list[str]) -> None:
    """Write the results in the same transaction, after this."""
    _fenced(session, task, state="succeeded", progress=1, notes=notes, checkpoint=None, **_ENDED)


def fail(session: Session, task: Task, code: str, message: str, traceback: str | None = None) -> None:
    """For faults that another attempt would meet again."""
    error = {"error_code": code, "error_message": message, "traceback": traceback}
    _fenced(session, task, state="failed", **error, **_ENDED)


def hand_back(session: Session, task: Task) -> None:
    """A worker that shuts down in good order costs the task nothing."""
    _fenced(session, task, state="queued", **_RELEASED)


def lose(session: Session, task: Task, cause: str, traceback: str | None = None) -> None:
    # From now on it runs alone: it may be what exhausts the memory, or the victim of a run that does.
    if not _lose(session, _held(task), cause, pack=None, traceback=traceback):
        raise LeaseLost(task.id)


def leases(session: Session) -> dict[str, Lease]:
    running = select(Task.id, Task.attempt, Task.lease_until).where(Task.state == "running")
    return {id: (attempt, until) for id, attempt, until in session.execute(running)}


def sweep(session: Session, expired: Mapping[str, Lease]) -> Sequence[Task]:
    """Count a loss against each of these tasks, unless its lease has changed since."""
    running = select(Task).where(Task.state == "running", Task.id.in_(expired)).with_for_update(skip_locked=True)
    if tasks := [task for task in session.scalars(running) if (task.attempt, task.lease_until) == expired[task.id]]:
        # One reboot is no reason to break up a pack.
        which, pack = Task.id.in_([task.id for task in tasks]), case((Task.losses == 0, Task.pack))
        _lose(session, which, "its worker stopped answering", pack=pack, traceback=None)
    return tasks


def _lose(session: Session, which: ColumnElement[bool], cause: str, **values: Any) -> list[str]:
    lost = _change(session, which, state="queued", losses=Task.losses + 1, **values, **_RELEASED)
    message = f"Lost {MAX_LOSSES} times, last because {cause}. Check the workers, then retry."
    spent = Task.id.in_(lost) & (Task.losses >= MAX_LOSSES)
    _change(session, spent, state="failed", error_code="lost", error_message=message, **_ENDED)
    return lost


def cancel(session: Session, id: str) -> list[str]:
    """A job's runs, or one task. Final at once. A worker finds out at its next renewal and stops its trainer."""
    return _change(session, (Task.job_id == id) | (Task.id == id), Task.state.in_(OPEN), state="cancelled", **_ENDED)


def retry(session: Session, job_id: str) -> list[str]:
    """Queue a job's failed and cancelled runs again. They resume from their checkpoints."""
    return _change(session, Task.job_id == job_id, Task.state.in_(("failed", "cancelled")), **_AFRESH)


def retry_import(session: Session, dataset_id: str) -> bool:
    """Queue an import again, if it failed through no fault of its file."""
    return bool(_change(session, Task.id == dataset_id, Task.error_code.in_(RETRIABLE), **_AFRESH))


def versions(session: Session, ids: list[str]) -> dict[str, object]:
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
