"""A handler per kind of work. Handlers run in the trainer process."""

from collections.abc import Iterator, Sequence

from worker.handlers.desk import Desk
from worker.handlers.imports import import_dataset
from worker.handlers.predictions import predict
from worker.handlers.runs import train
from worker.handlers.selections import select_items
from worker.messages import Done

_SINGLY = {"import": import_dataset, "selection": select_items, "prediction": predict}


def handle(desks: Sequence[Desk]) -> Iterator[tuple[int, Done | Exception]]:
    """Each desk's index with how its work ended. An exception that is raised ends all that are left."""
    for desk in desks:
        # A database that was restored from a backup counts its attempts again, and the first writer of a file wins.
        desk.output.delete()
    if (kind := desks[0].order.kind) == "run":
        yield from train(desks)
    else:
        yield 0, _SINGLY[kind](desks[0])
