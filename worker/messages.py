"""What a worker and its trainer process say to each other, as JSON lines."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from core.specs.base import Record
from core.specs.dataset import Summary
from core.specs.plan import Json, Slot
from core.specs.results import Environment, HistoryPoint, RunReport
from store.datasets import Pinned
from store.predictions import Findings
from store.selections import Selected
from store.tables import TaskKind


class Order(Record):
    """One attempt at a task. Files and folders are named by their keys in storage."""

    type: Literal["order"] = "order"
    kind: TaskKind
    spec: Json | None
    task_folder: str
    folder: str
    """Where this attempt writes."""
    dataset: Pinned | None = None
    target: Pinned | None = None
    slot: Slot = Slot()
    checkpoint: str | None = None
    model_folder: str | None = None
    model_dataset: Pinned | None = None
    """The dataset that the model was trained for: its run's target, if that had one."""


class Stop(Record):
    """Save a checkpoint if possible, and drop the current order."""

    type: Literal["stop"] = "stop"


class Ready(Record):
    type: Literal["ready"] = "ready"
    environment: Environment


class Progress(Record):
    type: Literal["progress"] = "progress"
    fraction: float


class Recorded(Record):
    type: Literal["recorded"] = "recorded"
    point: HistoryPoint


class Checkpointed(Record):
    type: Literal["checkpointed"] = "checkpointed"
    key: str


class Done(Record):
    """The field of the order's kind is set."""

    type: Literal["done"] = "done"
    notes: list[str] = []
    report: RunReport | None = None
    imported: Summary | None = None
    selected: list[Selected] = []
    predicted: Findings | None = None


class Failed(Record):
    """Another attempt would fail too."""

    type: Literal["failed"] = "failed"
    code: str
    message: str


class Lost(Record):
    """The fault was the machine's, so another attempt may work."""

    type: Literal["lost"] = "lost"
    cause: str


class Dropped(Record):
    """The answer to Stop."""

    type: Literal["dropped"] = "dropped"


Ending = Done | Failed | Lost | Dropped
Event = Ready | Progress | Recorded | Checkpointed | Ending

parse_command = TypeAdapter[Order | Stop](Annotated[Order | Stop, Field(discriminator="type")]).validate_json
parse_event = TypeAdapter[Event](Annotated[Event, Field(discriminator="type")]).validate_json
