"""Predictions: a run's model applied to a dataset."""

from sqlalchemy.orm import Session

from core.data.folder import Folder
from core.errors import BadSpec
from core.plan import Json
from core.specs.base import Id, Record, Spec
from core.specs.dataset import Schema
from core.specs.results import ClassTally
from store import datasets, files, janitor, workers
from store.database import Database
from store.lookup import NotFound, find, find_task, finished_task
from store.tables import PredictionScore, Run, Task, TaskKind, new_id


class PredictionSpec(Spec):
    run: Id
    """A run that succeeded, such as a job's `results.model`."""
    dataset: Id


class Findings(Record):
    classes: list[ClassTally] = []
    """Empty where the dataset has no labels."""
    proxy_a_distance: float | None = None


def check_model(session: Session, run_id: str, layout: Schema) -> Json:
    """The run's spec. Refuses one with no model for this kind of data. Columns are matched when it is applied."""
    try:
        run = finished_task(session, run_id, "run")
    except NotFound:
        raise BadSpec("run", f"there is no run '{run_id}'; use `model` from a job's results") from None
    trained_on = datasets.summary(session, run.dataset_id).layout.kind
    if trained_on != layout.kind:
        raise BadSpec("dataset", f"its kind is '{layout.kind}', and the model was trained on '{trained_on}'")
    return session.get_one(Run, run.id).grid_cell.spec


def submit(session: Session, spec: PredictionSpec, owner: str) -> str:
    summary = datasets.summary(session, spec.dataset)
    needs = workers.needs(check_model(session, spec.run, summary.layout))
    datasets.hold(session, spec.dataset)
    task = Task(id=new_id("pred"), kind="prediction", owner=owner, spec=spec.model_dump(), needs=needs)
    task.dataset_id, task.label_version = spec.dataset, summary.label_version
    session.add(task)
    return task.id


def record(session: Session, id: str, found: Findings) -> None:
    session.add(PredictionScore(prediction_id=id, **found.model_dump()))


def findings(session: Session, id: str) -> Findings:
    """Empty until the prediction succeeds."""
    return Findings.model_validate(session.get(PredictionScore, id) or {})


def remove(database: Database, storage: Folder, id: str, kind: TaskKind) -> None:
    """Delete a prediction or a selection. A worker that has it loses its lease and stops."""
    with database.read() as session:
        folder = files.of_task(find_task(session, id, kind))
    with janitor.deleting(database, storage, folder) as session:
        session.delete(find(session, Task, id, kind, with_for_update=True))
