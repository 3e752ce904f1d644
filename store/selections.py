"""Selections: which items to label next."""

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from core.specs.base import Record
from core.specs.selection import SelectionSpec
from store import access, datasets, predictions, workers
from store.tables import SelectedItem, Task, new_id


class Selected(Record):
    row: int
    id: str
    audit: bool


def submit(session: Session, spec: SelectionSpec, owner: str) -> str:
    summary = datasets.summary(session, spec.dataset, spec.label_version)
    spec = spec.resolved(summary)
    model = predictions.check_model(session, spec.run, summary.layout) if spec.run else {}
    needs = workers.needs(spec.model_dump(), model)
    datasets.hold(session, spec.dataset)
    task = Task(id=new_id("sel"), kind="selection", owner=owner, spec=spec.model_dump(), needs=needs)
    task.dataset_id, task.label_version = spec.dataset, spec.label_version
    task.by_labeller = access.may_label(session, spec.dataset, owner)
    session.add(task)
    return task.id


def record(session: Session, id: str, items: list[Selected]) -> None:
    rows = [item.model_dump() | {"selection_id": id, "position": index} for index, item in enumerate(items)]
    session.execute(insert(SelectedItem), rows)


def items(session: Session, id: str) -> list[SelectedItem]:
    return list(
        session.scalars(select(SelectedItem).where(SelectedItem.selection_id == id).order_by(SelectedItem.position))
    )
