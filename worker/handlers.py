"""A handler per kind of work. Handlers run in the trainer process."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from core import inference
from core.context import Context
from core.data.builtin import load_builtin
from core.data.dataset import Dataset
from core.data.folder import Folder, scratch_name
from core.data.predictions import Predictions
from core.data.readers import read_upload
from core.errors import BadData
from core.experiment import Outcome
from core.features.cache import CachedDataset
from core.methods.registry import parse_spec
from core.model import Model
from core.packing import RunRequest, run_pack
from core.selection.select import Beliefs, select
from core.specs.builtin import BUILTINS
from core.specs.selection import SelectionSpec
from store import files
from store.datasets import Pinned, Upload
from store.predictions import Findings
from store.selections import Selected
from store.settings import Settings
from worker.messages import Done, TaskRequest


@dataclass(frozen=True)
class TaskContext:
    """A request, with the files that it names opened on demand."""

    request: TaskRequest
    settings: Settings
    context: Context

    @property
    def storage(self) -> Folder:
        return files.storage(self.settings)

    @property
    def output(self) -> Folder:
        return self.storage / self.request.folder

    def open(self, pinned: Pinned | None) -> CachedDataset:
        assert pinned
        if pinned.id in BUILTINS and not Dataset.is_saved(self.storage / pinned.folder):
            load_builtin(pinned.id, self.settings.datasets).save(self.storage / pinned.folder)
        dataset = pinned.open(self.storage)
        return CachedDataset.over(dataset, self.storage / files.of_cache(pinned.id))

    @cached_property
    def dataset(self) -> CachedDataset:
        return self.open(self.request.dataset)

    @cached_property
    def model(self) -> Model:
        if self.request.model_folder is None:
            raise BadData("The run's job has been deleted, and its model with it. Use another run.")
        return Model.from_bytes((self.storage / self.request.model_folder).path(files.MODEL).read_bytes())

    @property
    def model_predictions(self) -> Predictions:
        """Those of the run that trained the model."""
        assert self.request.model_folder
        return Predictions.load((self.storage / self.request.model_folder).path(files.PREDICTIONS))

    def save(self, predictions: Predictions) -> None:
        with self.output.writing(files.PREDICTIONS) as path:
            predictions.save(path)


def handle(tasks: Sequence[TaskContext]) -> Iterator[tuple[int, Done | Exception]]:
    """Each task's index with how its work ended. An exception that is raised ends all that are left."""
    for task in tasks:
        # A database that was restored from a backup counts its attempts again, and the first writer of a file wins.
        task.output.delete()
    if (kind := tasks[0].request.kind) == "run":
        yield from train(tasks)
    else:
        yield 0, {"import": import_dataset, "selection": select_items, "prediction": predict}[kind](tasks[0])


def train(tasks: Sequence[TaskContext]) -> Iterator[tuple[int, Done | Exception]]:
    """The runs of a pack share their datasets."""
    first = tasks[0]
    target = first.open(first.request.target) if first.request.target else None
    members = [RunRequest(parse_spec(task.request.spec), task.request.key, task.context) for task in tasks]
    for index, result in run_pack(members, first.dataset, target):
        yield index, result if isinstance(result, Exception) else _store(tasks[index], result)


def _store(task: TaskContext, outcome: Outcome) -> Done:
    task.output.write(files.MODEL, outcome.model_file)
    task.output.write(files.DIAGNOSTICS, outcome.diagnostics.model_dump_json().encode())
    task.save(outcome.predictions)
    return Done(report=outcome.report)


def import_dataset(task: TaskContext) -> Done:
    if task.request.dataset:
        # A built-in one, which the API wants to show: opening it stores it.
        _ = task.dataset
        return Done()
    upload = Upload.model_validate(task.request.spec)
    path = (task.storage / task.request.task_folder).path(files.UPLOAD)
    scratch = task.output / scratch_name("import")
    scratch.root.mkdir(parents=True)
    try:
        dataset = read_upload(path, upload.filename, upload.options, scratch.root, task.context.monitor)
        dataset.save(task.output)
        return Done(imported=dataset.summary())
    finally:
        scratch.delete()


def select_items(task: TaskContext) -> Done:
    spec = SelectionSpec.model_validate(task.request.spec)
    context = replace(task.context, seed=spec.seed)
    beliefs = None
    if spec.run:
        beliefs = Beliefs(task.model.classes, task.model.predict(task.dataset, context), task.model.exact)
    selection = select(task.dataset, spec, context, beliefs)
    items = zip(selection.rows.tolist(), task.dataset.ids.texts(selection.rows), selection.audit.tolist(), strict=True)
    return Done(selected=[Selected(row=row, id=id, audit=audit) for row, id, audit in items])


def predict(task: TaskContext) -> Done:
    assert task.request.dataset
    is_input = task.request.dataset.id == task.model.spec.dataset
    training = inference.TrainingData(task.open(task.request.model_dataset), task.model_predictions.roles, is_input)
    found = inference.predict(task.model, task.dataset, task.context, training)
    task.save(found.predictions)
    return Done(predicted=Findings(classes=found.classes, proxy_a_distance=found.proxy_a_distance))
