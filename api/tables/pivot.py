"""Laying a grid's cells out in rows and columns."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import JsonValue
from sqlalchemy import select
from sqlalchemy.orm import Session

from core.errors import BadSpec
from core.specs.builtin import BUILTINS
from core.wording import format_list
from store.summaries import CellRuns
from store.tables import DatasetRow

Values = tuple[str, ...]
"""One value, as text, for each key of an axis."""

# In a list of grids, a cell need not have every key.
NOT_SET = "not set"
# Grids that share no values make a table with as many holes as the square of their cells.
_MOST_PLACES = 200_000


@dataclass(frozen=True)
class PivotTable:
    """The cells that agree on the keys which neither rows nor columns show."""

    where: dict[str, str]
    rows: list[Values]
    columns: list[Values]
    cells: dict[tuple[Values, Values], CellRuns]


@dataclass(frozen=True)
class Pivot:
    rows: list[str]
    columns: list[str]
    sheets: list[PivotTable]


def as_text(value: JsonValue) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def grid_keys(cells: Sequence[CellRuns]) -> list[str]:
    return list(dict.fromkeys(key for cell in cells for key in cell.params))


def values(cell: CellRuns, keys: Sequence[str]) -> Values:
    return tuple(as_text(cell.params.get(key, NOT_SET)) for key in keys)


def pivot(cells: Sequence[CellRuns], rows: str, columns: str) -> Pivot:
    """`rows` and `columns` list grid keys, with commas. An empty one takes the other keys; else those make sheets."""
    keys = grid_keys(cells)
    down = _axis("rows", rows, keys)
    across = _axis("columns", columns, keys, taken=down)
    rest = [key for key in keys if key not in down + across]
    if not down:
        down, rest = rest, []
    elif not across:
        across, rest = rest, []

    places: dict[Values, dict[tuple[Values, Values], CellRuns]] = {}
    for cell in cells:
        places.setdefault(values(cell, rest), {})[values(cell, down), values(cell, across)] = cell
    sheets = [
        PivotTable(
            where=dict(zip(rest, where, strict=True)),
            rows=list(dict.fromkeys(row for row, _ in found)),
            columns=list(dict.fromkeys(column for _, column in found)),
            cells=found,
        )
        for where, found in places.items()
    ]
    width = len({column for sheet in sheets for column in sheet.columns})
    if sum(len(sheet.rows) for sheet in sheets) * width > _MOST_PLACES:
        raise BadSpec("columns", "this table would be huge and almost empty; list every key in `rows` instead")
    return Pivot(down, across, sheets)


def _axis(field: str, text: str, keys: list[str], taken: Sequence[str] = ()) -> list[str]:
    wanted = [key.strip() for key in text.split(",") if key.strip()]
    for position, key in enumerate(wanted):
        if key not in keys:
            cure = f"use {format_list(keys, len(keys))}" if keys else "this job has no grid, so leave it out"
            raise BadSpec(field, f"{key[:100]!r} is not a key of the job's grid; {cure}")
        if key in (*taken, *wanted[:position]):
            raise BadSpec(field, f"'{key}' is listed twice; name each key once, in `rows` or in `columns`")
    return wanted


def named(session: Session, cells: Sequence[CellRuns]) -> list[CellRuns]:
    """With uploads by name. One that stands for two things keeps its id, or their cells would share a place."""
    keys = ("dataset", "target")
    ids = {str(cell.params[key]) for cell in cells for key in keys if key in cell.params}
    uploads = session.scalars(select(DatasetRow).where(DatasetRow.id.in_(ids - BUILTINS.keys()))).all()
    uses = Counter([NOT_SET, *ids, *(row.name for row in uploads)])
    names = {row.id: row.name if uses[row.name] == 1 else f"{row.name} ({row.id})" for row in uploads}

    def renamed(cell: CellRuns) -> CellRuns:
        found = {key: names[id] for key in keys if (id := str(cell.params.get(key))) in names}
        return replace(cell, params={**cell.params, **found})

    return list(map(renamed, cells))
