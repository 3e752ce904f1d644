"""From a sheet to a dataset."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from core.arrays import Mask
from core.data.dataset import Dataset
from core.data.inputs import MAX_CATEGORIES, Column, Packed, Table, category_slots
from core.data.labels import HISTORY_COLUMNS, Labels
from core.data.readers import roles
from core.data.readers.kinds import gives_away, read_column
from core.data.readers.sheet import Sheet
from core.errors import BadData
from core.monitor import Monitor
from core.specs.dataset import ImportOptions
from core.wording import counted, format_list, quoted

_COLUMNS_SHARE = 0.4
_MAX_COLUMN_NOTES = 10
_SET_ASIDE = {
    "id": "Not used as features, as they look like ids: {}. Such a column can be the id_column or the "
    "group_column; one that was taken for an id by its name is a feature once it is renamed.",
    "text": "Not used as features, as they look like ids or free text: {}.",
    "label": "Not used as features, as they repeat the label: {}.",
    "doubtful dates": "Not used as features, as nothing shows whether their dates put the day or the month "
    "first: {}. Write them like 2024-01-31 to use them.",
}


def read_table(sheet: Sheet, options: ImportOptions, scratch: Path, monitor: Monitor) -> Dataset:
    def find(option: str, given: str | None) -> str | None:
        return roles.find_column(sheet, option, given) if given else None

    label, id_, group = (
        find(option, getattr(options, option)) for option in ("label_column", "id_column", "group_column")
    )
    ignored = [find("ignore_columns", name) for name in options.ignore_columns]
    if label and label in (id_, *ignored):
        raise BadData(f"{quoted(label)} is the label_column, so it cannot also be the id_column or be ignored.")
    taken = {label, id_, group, *ignored}

    candidates = [label] if label else [name for name in roles.named(sheet, roles.LABEL_NAMES) if name not in taken]
    cells = roles.without_marks(_label_cells(sheet, candidates, monitor), options, monitor)
    # A column of that name that would choose a row with no label is the user's own.
    flags = roles.history(sheet, [name for name in roles.named(sheet, HISTORY_COLUMNS) if name not in taken])
    history = {name: chosen for name, chosen in flags.items() if not chosen[cells.is_null().to_numpy()].any()}
    if history:
        monitor.note(f"Not a feature, but the record of which rows a selection chose: {format_list(list(history))}.")
    labels = roles.labels_of(cells, options, monitor, np.any(list(history.values()), axis=0) if history else None)
    ids = _ids(sheet, id_, [name for name in roles.named(sheet, roles.ID_NAMES) if name not in taken], monitor)
    groups = roles.groups_of(sheet.column(group)) if group else None
    if groups is not None:
        monitor.note(f"{quoted(group)} puts the rows into {counted(len(np.unique(groups)), 'group')}.")
    taken |= {*candidates, *history, None if ids is None else ids.name}
    table = _features(sheet, [name for name in sheet.names if name not in taken], labels, scratch, monitor)
    dataset = Dataset.of(table, labels, None if ids is None else Packed.of(ids), groups)
    return roles.with_copies_grouped(dataset, monitor)


def _label_cells(sheet: Sheet, candidates: list[str], monitor: Monitor) -> pl.Series:
    if not candidates:
        monitor.note(
            "No column is named label, class or target, so the dataset is unlabelled. If one holds labels, upload "
            f"again with its name or position as label_column, for example {quoted(sheet.names[-1])} or -1."
        )
        return pl.Series([None] * len(sheet.lines), dtype=pl.String)
    label, *others = candidates
    monitor.note(f"Labels come from the column {quoted(label)}.")
    if others:
        monitor.note(f"Not used, as they may hold labels too: {format_list(others)}. Name a label_column to settle it.")
    return sheet.column(label)


def _ids(sheet: Sheet, given: str | None, candidates: list[str], monitor: Monitor) -> pl.Series | None:
    name = given or next(iter(candidates), None)
    if name:
        ids = roles.typed(sheet.column(name))
        fault = roles.id_fault(sheet, ids)
        if not fault:
            monitor.note(f"Ids come from the column {quoted(name)}.")
            return ids
        if given:
            raise BadData(f"Every row needs an id of its own, and the id_column {quoted(name)} {fault}.")
        monitor.note(f"The column {quoted(name)} cannot give the ids, as it {fault}.")
    monitor.note("Ids are the numbers of the data rows, from 0.")
    return None


def _features(sheet: Sheet, names: list[str], labels: Labels, scratch: Path, monitor: Monitor) -> Table:
    columns: list[Column] = []
    set_aside = defaultdict(list)
    strays, telling = [], []
    for done, cells in enumerate(sheet.columns(names)):
        monitor.progress(1 - _COLUMNS_SHARE * (1 - done / len(names)))
        reading = read_column(cells, sheet.decimal_comma, cells.name == sheet.index, cells.name in sheet.categories)
        if reading.values is not None and not reading.column.set_aside:
            match gives_away(cells, reading.values, labels):
                case "equals":
                    reading = replace(reading, column=reading.column.model_copy(update={"set_aside": "label"}))
                case "determines":
                    telling.append(cells.name)
        if reading.values is not None:
            columns.append(reading.column)
            with (scratch / "values").open("ab") as file:
                file.write(reading.values.tobytes())
        if reading.column.set_aside:
            set_aside[reading.column.set_aside].append(cells.name)
        elif reading.unread is not None:
            strays.append(cells.name)
            if len(strays) <= _MAX_COLUMN_NOTES:
                monitor.note(_about_strays(sheet, cells, reading.column, reading.unread))
    if more := strays[_MAX_COLUMN_NOTES:]:
        monitor.note(f"There are words among the numbers or dates of {format_list(more)} too.")
    for reason, which in set_aside.items():
        monitor.note(_SET_ASIDE[reason].format(format_list(which, 20)))
    if telling:
        monitor.note(
            f"The label can be read off {format_list(telling)} alone. If such a column is made from the label, "
            "or is not known when you predict, the accuracy means nothing: upload again with it in ignore_columns."
        )
    if all(column.set_aside for column in columns):
        reasons = "".join(f" {_SET_ASIDE[reason].format(format_list(which))}" for reason, which in set_aside.items())
        raise BadData(
            f"None of the columns ({format_list(sheet.names, 20)}) can be a feature. A table needs numbers, dates or "
            f"categories beside its labels and ids, separated by commas, semicolons, tabs or spaces.{reasons}"
        )
    if (most := category_slots(columns, len(sheet.lines))) < MAX_CATEGORIES:
        monitor.note(f"So that a table this large fits in memory, the categories of each column share {most} features.")
    # Column by column, which is also how features are fitted and encoded.
    return Table(tuple(columns), np.memmap(scratch / "values", np.float64, "r").reshape(len(columns), -1).T)


def _about_strays(sheet: Sheet, cells: pl.Series, column: Column, strays: Mask) -> str:
    name, example, rows = quoted(cells.name), quoted(cells[int(strays.argmax())]), sheet.rows(strays)
    if column.kind == "category":
        return f"{name} was read as categories, because of cells like {example}: {rows}. Blank them to get numbers."
    return f"{name} holds {column.kind}s, so cells like {example} count as missing: {rows}."
