"""A CSV file or a workbook of ids and labels."""

import io

from core.data.quoting import quoted
from core.data.readers import roles
from core.data.readers.delimited import read_delimited
from core.data.readers.sheet import Sheet
from core.data.readers.workbook import WORKBOOK, read_workbook
from core.data.readers.zips import SIGNATURES, member_names
from core.errors import BadData, some
from core.monitor import Monitor
from core.specs.dataset import ImportOptions, class_key

# Our own files have these columns beside the label.
_NOT_LABELS = ("audit", "predicted", "confidence", "role")


def read_label_file(data: bytes) -> dict[str, str | None]:
    """Item id to label, both as typed; None where the label is blank.

    The columns are `id` and `label` (or `class`, or `target`). If there are just two, the id comes first
    and the header is optional.
    """
    sheet = _sheet(data)
    label = next(iter(roles.named(sheet, roles.LABEL_NAMES)), None)
    pair = sheet.names if len(sheet.names) == 2 else []
    others = [name for name in (*roles.named(sheet, roles.ITEM_NAMES), *pair) if name != label]
    if label is None and pair and not roles.named(sheet, _NOT_LABELS):
        label = next(name for name in sheet.names if name != others[0])
    if label is None or not others:
        raise BadData(f"A label file needs the columns id and label, and this one has {some(sheet.names, 20)}.")
    ids, labels = map(roles.typed, sheet.columns([others[0], label]))
    if (nameless := ids.is_null() & labels.is_not_null()).any():
        raise BadData(f"There is a label with no id in {sheet.rows(nameless)}. Fill in the id, or remove the row.")

    found: dict[str, str | None] = {}
    for item, name in zip(ids.to_list(), labels.to_list(), strict=True):
        earlier = found.get(item)
        if earlier and name and class_key(earlier) != class_key(name):
            raise BadData(
                f"The id {quoted(item)} is labelled both {quoted(earlier)} and {quoted(name)}, in "
                f"{sheet.rows((ids == item).fill_null(False))}. Keep one of them."
            )
        if item is not None:
            found[item] = earlier or name
    return found


def _sheet(data: bytes) -> Sheet:
    zipped = data.startswith(SIGNATURES)
    if zipped and WORKBOOK not in member_names(io.BytesIO(data)):
        raise BadData("Labels cannot be read from a zip. Save the sheet as CSV (UTF-8) or xlsx, and post that.")
    read = read_workbook if zipped else read_delimited
    return read(io.BytesIO(data), ImportOptions(), Monitor(), expect_header=False)
