"""A table of ids and labels."""

from collections import Counter
from collections.abc import Mapping

import polars as pl

from core.data.cells import marks_note, unlabelled_marks
from core.data.label_versions import Post
from core.data.labels import HISTORY_COLUMNS, chosen_flags, class_key
from core.data.readers import roles
from core.data.readers.formats import read_sheet
from core.data.readers.sheet import Sheet
from core.errors import BadData
from core.monitor import Monitor
from core.specs.dataset import ImportOptions, LabelCounts
from core.wording import format_list, quoted

# Our own files have these columns beside the label.
_NOT_LABELS = (*HISTORY_COLUMNS, "predicted", "confidence", "role")


def read_label_file(data: bytes, options: ImportOptions, label_counts: LabelCounts, monitor: Monitor) -> Post:
    """The labels that are filled in, as typed, for a dataset whose labels so far have these counts.

    The columns are `id` and `label` (or `class`, or `target`). If there are just two, the id comes first
    and the header is optional.
    """
    sheet = read_sheet(data, options, monitor)
    label = next(iter(roles.named(sheet, roles.LABEL_NAMES)), None)
    pair = sheet.names if len(sheet.names) == 2 else []
    others = [name for name in (*roles.named(sheet, roles.ITEM_NAMES), *pair) if name != label]
    if label is None and pair and not roles.named(sheet, _NOT_LABELS):
        label = next(name for name in sheet.names if name != others[0])
    if label is None or not others:
        raise BadData(f"A label file needs the columns id and label, and this one has {format_list(sheet.names, 20)}.")
    ids, labels = map(roles.typed, sheet.columns([others[0], label]))
    chosen, picked = (_history(sheet, column, ids) for column in HISTORY_COLUMNS)
    # Exported labels have no row without a label, so NA or -1 is a class there, as it is beside blanks.
    blanks = labels.null_count() + len(chosen)
    marks = no_label_marks(Counter(labels.drop_nulls().to_list()), blanks, options, label_counts, monitor)
    filled = (labels.is_not_null() & ~labels.is_in(marks)).fill_null(False)
    if (nameless := ids.is_null() & filled).any():
        raise BadData(f"There is a label with no id in {sheet.rows(nameless)}. Fill in the id, or remove the row.")

    # A blank cell is one that has not been filled in; it must not remove a label posted since.
    found: dict[str, str] = {}
    for item, name in zip(ids.filter(filled).to_list(), labels.filter(filled).to_list(), strict=True):
        earlier = found.setdefault(item, name)
        if earlier != name and class_key(earlier, label_counts.exact) != class_key(name, label_counts.exact):
            raise BadData(
                f"The id {quoted(item)} is labelled both {quoted(earlier)} and {quoted(name)}, in "
                f"{sheet.rows((ids == item).fill_null(False))}. Keep one of them."
            )
    return Post(found, chosen=chosen, picked=picked)


def no_label_marks(
    counts: Mapping[str, int], blanks: int, options: ImportOptions, label_counts: LabelCounts, monitor: Monitor
) -> list[str]:
    """Which of these posted values mean "no label". A class that the dataset has stays one."""
    marks = unlabelled_marks(counts, blanks, options.unlabelled, label_counts.classes)
    news = {name: count for name, count in counts.items() if name in marks or name not in label_counts.classes}
    if note := marks_note(news, marks):
        monitor.note(note)
    return marks


def _history(sheet: Sheet, column: str, ids: pl.Series) -> dict[str, bool]:
    """Whether a policy chose each item, as far as the file has this column and it is filled in."""
    if not (names := roles.named(sheet, [column])):
        return {}
    cells = next(iter(sheet.columns(names[:1]))).to_list()
    if (flags := chosen_flags(column, cells)) is None:
        odd = next(cell for cell in dict.fromkeys(cells) if chosen_flags(column, [cell]) is None)
        raise BadData(
            f"The column {quoted(names[0])} decides which labels may test a model, and it holds {quoted(odd)}. "
            "Write true or false there, or rename the column if it means something else."
        )
    return {item: flags[cell] for item, cell in zip(ids.to_list(), cells, strict=True) if cell in flags}
