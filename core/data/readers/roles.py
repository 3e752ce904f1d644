"""What a dataset knows beside its features: labels, ids and groups."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from core.arrays import Ints, Mask
from core.data.cells import marks_note, unlabelled_marks
from core.data.copies import joined_groups, original_items
from core.data.dataset import Dataset
from core.data.labels import UNLABELLED, Labels, chosen_flags, class_names, merge_note
from core.data.limits import MAX_CLASSES, MAX_NAME_LENGTH
from core.data.readers.sheet import Sheet, tidy_name
from core.errors import BadData
from core.monitor import Monitor
from core.specs.dataset import ImportOptions
from core.wording import counted, format_list, quoted
from fewlabel.frames import ID_NAMES as ID_NAMES
from fewlabel.frames import LABEL_NAMES as LABEL_NAMES

# What a label file may call the column that says which item a row is about.
ITEM_NAMES = (*ID_NAMES, "item", "item_id", "file", "filename", "file_name", "path", "image")

_MANY_CLASSES = 20


def known_names(options: ImportOptions) -> set[str]:
    """Casefolded names that a header is expected to hold."""
    given = (options.label_column, options.id_column, options.group_column, *options.ignore_columns)
    return {name.strip().casefold() for name in (*given, *LABEL_NAMES, *ID_NAMES) if name}


def named(sheet: Sheet, wanted: Sequence[str]) -> list[str]:
    """The columns with one of these casefolded names, in the order of `wanted`."""
    return [name for want in wanted for name in sheet.names if name.casefold() == want]


def find_column(sheet: Sheet, option: str, given: str) -> str:
    """The column that the user means: by name, else in any letter case, else by position (1, 2... or -1)."""
    name = tidy_name(given)
    if name in sheet.names:
        return name
    if len(alike := named(sheet, [name.casefold()])) == 1:
        return alike[0]
    if re.fullmatch("-?[1-9][0-9]{0,5}", name) and abs(position := int(name)) <= len(sheet.names):
        return sheet.names[position - 1 if position > 0 else position]
    raise BadData(
        f"{option} is {quoted(given)}, and there is no such column. Give one of {format_list(sheet.names, 20)}, "
        "or a position: 1 is the first column and -1 the last."
    )


def typed(cells: pl.Series) -> pl.Series:
    """Text exactly as it is, with null for a blank."""
    return cells.set((cells.str.strip_chars() == "").fill_null(False), None)


def without_marks(cells: pl.Series, options: ImportOptions, monitor: Monitor) -> pl.Series:
    """A label column with null for a blank, and for whatever else means "no label"."""
    cells = typed(cells)
    counts = _counts(cells)
    marks = unlabelled_marks(counts, cells.null_count(), options.unlabelled)
    if note := marks_note(counts, marks):
        monitor.note(note)
    return cells.set(cells.is_in(marks).fill_null(False), None)


def labels_of(cells: pl.Series, options: ImportOptions, monitor: Monitor, chosen: Mask | None = None) -> Labels:
    """From one class name or blank for each row."""
    cells = typed(cells)
    spelling = class_names(_counts(cells), exact=options.exact_labels)
    classes = set(spelling.values())
    _refuse_measurements(cells, len(classes))
    if note := merge_note(spelling):
        monitor.note(note)
    parts = {name: [part.strip() for part in re.split("[;,|]", name)] for name in sorted(classes)}
    uses = Counter(part for each in parts.values() for part in set(each) if not part.isdigit())
    if lists := [name for name, each in parts.items() if len(each) > 1 and all(uses[part] > 1 for part in each)]:
        monitor.note(
            f"Some cells seem to hold several labels, such as {format_list(lists, 3)}. A row has one class, so each "
            "combination is a class of its own. To predict the labels separately, train on a column for each."
        )
    codes = cells.cast(pl.Enum(list(spelling))).to_physical().cast(pl.Int32).fill_null(UNLABELLED)
    return Labels.of(list(spelling.values()), codes.to_numpy(), chosen, options.exact_labels)


def history(sheet: Sheet, names: Sequence[str]) -> dict[str, Mask]:
    """Those of the columns that say, as our label files do, which rows a policy chose; and for each, those rows."""
    return {
        cells.name: cells.is_in([cell for cell in flags if flags[cell]]).fill_null(False).to_numpy()
        for cells in sheet.columns(names)
        if (flags := chosen_flags(cells.name, cells.unique()))
    }


def _counts(cells: pl.Series) -> dict[str, int]:
    return dict(cells.drop_nulls().alias("name").value_counts().iter_rows())


def _refuse_measurements(cells: pl.Series, classes: int) -> None:
    present = cells.drop_nulls()
    fractions = present.str.contains(r"^\s*-?[0-9]*[.,][0-9]*[1-9]").sum()
    continuous = classes > _MANY_CLASSES and 2 * fractions > len(present) and 4 * classes > len(present)
    if continuous or classes > MAX_CLASSES:
        raise BadData(
            f"{quoted(cells.name)} has {classes:,} different values, such as {quoted(present[0])}, so it holds "
            f"measurements or ids, not classes (at most {MAX_CLASSES:,}). Sort the values into classes, name "
            "another label_column, or list this one in ignore_columns."
        )


def id_fault(sheet: Sheet, ids: pl.Series) -> str | None:
    """Why these cells cannot be ids, if they cannot."""
    if ids.has_nulls():
        return f"is blank in {sheet.rows(ids.is_null())}. Fill it in"
    if (long := ids.str.len_chars() > MAX_NAME_LENGTH).any():
        return f"has over {MAX_NAME_LENGTH:,} characters in {sheet.rows(long)}. Shorten it"
    if (repeated := ids.is_duplicated()).any():
        first = ids.filter(repeated)[0]
        return (
            f"repeats {quoted(first)} in {sheet.rows(ids == first)}. If rows that share a value belong together, "
            "such as one customer's, name the column as group_column instead"
        )
    return None


def groups_of(cells: pl.Series) -> Ints:
    """[rows] the first row with the same value. A blank is a group of its own."""
    row, value = pl.col("row"), pl.col("value")
    frame = pl.DataFrame({"value": typed(cells).str.strip_chars()}).with_row_index("row")
    first = pl.when(value.is_null()).then(row).otherwise(row.min().over(value))
    return frame.select(first).to_series().to_numpy().astype(np.int64)


def with_copies_grouped(dataset: Dataset, monitor: Monitor, original: Ints | None = None) -> Dataset:
    """So that no split tests on a copy of a training item. `original` [rows] is the row that each copies, if known."""
    y, in_test = dataset.labels.y, dataset.in_test
    first = original_items(dataset.inputs, y) if original is None else original
    copied = first != np.arange(len(dataset))

    def show(row: int) -> str:
        return " = ".join(map(quoted, dataset.ids.texts(np.array([first[row], row]))))

    for rows, text in (
        (
            copied,
            f"Found {counted(int(copied.sum()), 'exact duplicate')}. Such copies stay on the same side of a split "
            "as their original",
        ),
        ((y != y[first]) & (y != UNLABELLED) & (y[first] != UNLABELLED), "Some duplicates have different labels"),
        (
            in_test != in_test[first],
            "Some duplicates are in both the dataset's own training and test parts, which flatters the accuracy "
            "on that split",
        ),
    ):
        if rows.any():
            monitor.note(f"{text}: {format_list(np.flatnonzero(rows).tolist(), show=show)}.")
    return replace(dataset, groups=joined_groups(dataset.groups, first))
