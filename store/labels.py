"""Changing a dataset's labels. Each change makes the next version, and earlier ones stay as they are."""

from collections import ChainMap, defaultdict
from collections.abc import Collection

from sqlalchemy import select
from sqlalchemy.orm import Session

from core.data.folder import Folder
from core.data.label_versions import Change, ItemIndex, Post, write_change
from core.errors import BadData
from core.wording import format_list
from store import access, datasets
from store.database import Database
from store.lookup import find
from store.tables import DatasetRow, LabelVersion, SelectedItem, Task

# Past this many posted rows it is quicker to read every selection than to name each row in a query.
_MOST_NAMED_ROWS = 5000


def relabel(database: Database, storage: Folder, id: str, post: Post, selection: str | None = None) -> list[str]:
    """Make the next version from the newest, and give the notes on it. `selection` is the one being labelled."""
    with database.read() as session:
        pinned = datasets.pin(session, id)
    # No download, and no search for ids, may hold the lock.
    index = ItemIndex(storage / pinned.folder)
    index.prepare(pinned.labels)
    rows = index.rows(post.labels)
    if unknown := [item for item in post.labels if item not in rows]:
        raise BadData(
            f"The dataset has no item {format_list(unknown)}, so no label was changed. "
            f"GET /v1/datasets/{id}/items lists the ids."
        )
    labels = {rows[item]: label for item, label in post.labels.items()}
    if twice := [item for item, label in post.labels.items() if labels[rows[item]] != label]:
        raise BadData(
            f"The item {format_list(twice)} has another label under another spelling of its id. Keep one of them."
        )
    with database.read() as session:
        picked = _picked(session, id, labels.keys(), selection)
    picked |= {rows[item]: flag for item, flag in post.picked.items() if item in rows}
    chosen = {rows[item]: flag for item, flag in post.chosen.items() if item in rows}
    change = Change(labels, post.rename, [row for row, flag in picked.items() if flag], chosen)

    with database.write() as session:
        dataset = find(session, DatasetRow, id, "dataset", with_for_update={"key_share": True})
        newest = datasets.summary(session, id)
        changed = write_change(index, datasets.pin(session, id).labels, newest.label_counts, change)
        dataset.label_version = version = newest.label_version + 1
        session.add(
            LabelVersion(
                dataset_id=id, version=version, file=changed.file, label_counts=changed.label_counts.model_dump()
            )
        )
    return changed.notes


def _picked(session: Session, id: str, posted: Collection[int], named: str | None) -> dict[int, bool]:
    """For the posted rows that a selection lists, whether its policy chose them.

    A reader's selection counts only if it is the caller's or the `named` one. Selections overlap, and some are
    abandoned, so one decides: the `named` one, else that with the most posted rows, else the newest.
    """
    listed = select(SelectedItem.selection_id, SelectedItem.row, SelectedItem.audit).join(Task)
    counts = Task.by_labeller | (Task.owner == access.caller_of(session)) | (Task.id == named)
    listed = listed.where(Task.dataset_id == id, counts)
    if len(posted) <= _MOST_NAMED_ROWS:
        listed = listed.where(SelectedItem.row.in_(list(posted)))
    chose: dict[str, dict[int, bool]] = defaultdict(dict)
    for selection, row, audit in session.execute(listed):
        if row in posted:
            chose[selection][row] = not audit
    ranked = sorted(chose, key=lambda selection: (selection == named, len(chose[selection]), selection), reverse=True)
    return dict(ChainMap(*(chose[each] for each in ranked)))
