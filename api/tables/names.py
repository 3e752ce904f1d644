"""Uploaded datasets by name, for tables that people read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from api.tables.pivot import NOT_SET
from core.specs.builtin import BUILTINS
from store.summaries import CellRuns
from store.tables import DatasetRow

_KEYS = ("dataset", "target")


def named(session: Session, cells: Sequence[CellRuns]) -> list[CellRuns]:
    """A name that would stand for two things keeps its id beside it, or their cells would share a place."""
    ids = {str(cell.params[key]) for cell in cells for key in _KEYS if key in cell.params}
    uploads = session.scalars(select(DatasetRow).where(DatasetRow.id.in_(ids - BUILTINS.keys()))).all()
    uses = Counter([NOT_SET, *ids, *(row.name for row in uploads)])
    names = {row.id: row.name if uses[row.name] == 1 else f"{row.name} ({row.id})" for row in uploads}

    def renamed(cell: CellRuns) -> CellRuns:
        found = {key: names[id] for key in _KEYS if (id := str(cell.params.get(key))) in names}
        return replace(cell, params={**cell.params, **found})

    return list(map(renamed, cells))
