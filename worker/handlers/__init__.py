"""A handler per kind of work. Handlers run in the trainer process."""

from collections.abc import Callable

from store.tables import TaskKind
from worker.handlers.desk import Desk
from worker.handlers.imports import import_dataset
from worker.handlers.predictions import predict
from worker.handlers.runs import train
from worker.handlers.selections import select_items
from worker.messages import Done

HANDLERS: dict[TaskKind, Callable[[Desk], Done]] = {
    "import": import_dataset,
    "selection": select_items,
    "prediction": predict,
    "run": train,
}
