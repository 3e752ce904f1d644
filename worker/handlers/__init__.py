"""A handler per kind of work. Handlers run in the trainer process."""

from collections.abc import Iterator, Sequence

from worker.handlers.context import TaskContext
from worker.handlers.imports import import_dataset
from worker.handlers.predictions import predict
from worker.handlers.runs import train
from worker.handlers.selections import select_items
from worker.messages import Done

_SINGLY = {"import": import_dataset, "selection": select_items, "prediction": predict}


def handle(tasks: Sequence[TaskContext]) -> Iterator[tuple[int, Done | Exception]]:
    """Each task's index with how its work ended. An exception that is raised ends all that are left."""
    for task in tasks:
        # A database that was restored from a backup counts its attempts again, and the first writer of a file wins.
        task.output.delete()
    if (kind := tasks[0].request.kind) == "run":
        yield from train(tasks)
    else:
        yield 0, _SINGLY[kind](tasks[0])
