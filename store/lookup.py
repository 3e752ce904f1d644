"""Finding rows by the ids in a request, and the ways that fails."""

import re
from typing import Any, TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session

from core.errors import Failure
from core.specs.base import ID_PATTERN
from store import access
from store.tables import State, Task, TaskKind

Row = TypeVar("Row")


class NotFound(Failure):
    code = "not_found"


class Conflict(Failure):
    code = "conflict"


def find(session: Session, table: type[Row], id: str, noun: str, **options: Any) -> Row:
    """The row with this id. Any text is safe to pass. What the session's caller may not see does not exist."""
    row = session.get(table, id, **options) if re.fullmatch(ID_PATTERN, id) and _shown(session, table, id) else None
    if row is None:
        raise _missing(noun, id)
    return row


def _shown(session: Session, table: type[Any], id: str) -> bool:
    if (caller := access.caller_of(session)) == access.ADMINISTRATOR:
        return True
    return session.scalar(select(table.id).where(table.id == id, access.visible(table, caller))) is not None


def _missing(noun: str, id: str) -> NotFound:
    return NotFound(
        f"There is no {noun} {id[:100]!r}. Check the id; it may have been deleted, or not be shared with you."
    )


def find_task(session: Session, id: str, kind: TaskKind) -> Task:
    task = find(session, Task, id, kind)
    if task.kind != kind:
        raise _missing(kind, id)
    return task


def require_success(kind: TaskKind, id: str, state: State) -> None:
    if state != "succeeded":
        raise Conflict(f"The state of {kind} '{id}' is '{state}'. Its files exist once it has succeeded.")


def finished_task(session: Session, id: str, kind: TaskKind) -> Task:
    task = find_task(session, id, kind)
    require_success(kind, id, task.state)
    return task
