"""A handler per kind of work. Handlers run in the trainer process."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from core.data.folder import scratch_name
from core.data.readers import read_upload
from core.experiment import Outcome
from core.methods.registry import parse_spec
from core.packing import RunRequest, run_pack
from core.selection.select import Beliefs, select
from core.specs.selection import SelectionSpec
from store import files
from store.datasets import Upload
from store.selections import Selected
from worker.handlers.context import TaskContext
from worker.handlers.predictions import predict
from worker.messages import Done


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
