"""Lists, a page at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel
from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute, Session

from core.errors import BadSpec
from core.specs.base import ID_PATTERN
from store import access

Item = TypeVar("Item")
Row = TypeVar("Row")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None
    """The `cursor` of the next page; null on the last."""


@dataclass
class _Paging:
    limit: Annotated[int, Query(ge=1, le=1000)] = 100
    cursor: Annotated[str | None, Query(pattern=ID_PATTERN)] = None

    def by_id(
        self,
        session: Session,
        query: Select[Row],
        id: InstrumentedAttribute[str],
        show: Callable[[Sequence[Row]], list[Item]],
        *,
        newest_first: bool = True,
        checked: bool = False,
    ) -> Page[Item]:
        """For lists that change: the cursor is an id, so no row is skipped or repeated.

        It holds only what the caller may see. `checked` says that the query is known to select nothing else.
        """
        if not checked:
            query = query.where(access.visible(id.parent.class_, access.caller_of(session)))
        if self.cursor:
            query = query.where(id < self.cursor if newest_first else id > self.cursor)
        rows = session.scalars(query.order_by(id.desc() if newest_first else id).limit(self.limit + 1)).all()
        last = getattr(rows[self.limit - 1], id.key) if len(rows) > self.limit else None
        return Page(items=show(rows[: self.limit]), next=last)

    def by_position(self, rows: Any, show: Callable[[Any], list[Item]] = list) -> Page[Item]:
        """For a sequence or array in memory: the cursor is a position."""
        if self.cursor and not self.cursor.isdigit():
            raise BadSpec("cursor", "must be the `next` of an earlier page of this list")
        start = int(self.cursor or 0)
        end = start + self.limit
        return Page(items=show(rows[start:end]), next=str(end) if end < len(rows) else None)


Paging = Annotated[_Paging, Depends()]
