"""What a worker and its trainer process say to each other, as JSON lines."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from core.plan import Json, RunKey
from core.specs.base import Record
from core.specs.dataset import Summary
from core.specs.results import Environment, HistoryPoint, RunReport
from store.datasets import Pinned
from store.predictions import Findings
from store.selections import Selected
from store.tables import TaskKind


class TaskRequest(Record):
    """One attempt at a task. Files and folders are named by their keys in storage."""

    task: str
    kind: TaskKind
    spec: Json | None
    task_folder: str
    folder: str
    """Where this attempt writes."""
    dataset: Pinned | None = None
    target: Pinned | None = None
    key: RunKey = RunKey()
    checkpoint: str | None = None
    model_folder: str | None = None
    model_dataset: Pinned | None = None
    """The dataset that the model was trained for: its run's target, if that had one."""


class Batch(Record):
    """One request, or the runs of a pack."""

    type: Literal["batch"] = "batch"
    requests: list[TaskRequest]
    one_core: bool = False


class Stop(Record):
    """Save a checkpoint if possible, and drop this task."""

    type: Literal["stop"] = "stop"
    task: str


class Capacity(Record):
    environment: Environment
    pack_size: int = 1
    lanes: int = 1
    """How many trainers the machine has cores and memory for."""
    note: str | None = None
    """Why `auto` passed over a GPU."""


class Ready(Record):
    type: Literal["ready"] = "ready"
    capacity: Capacity


class _News(Record):
    task: str = ""
    """Empty where it holds for the whole batch."""


class Progress(_News):
    type: Literal["progress"] = "progress"
    fraction: float


class Recorded(_News):
    type: Literal["recorded"] = "recorded"
    point: HistoryPoint


class Checkpointed(_News):
    type: Literal["checkpointed"] = "checkpointed"
    key: str


class Done(_News):
    """The field of the request's kind is set."""

    type: Literal["done"] = "done"
    notes: list[str] = []
    report: RunReport | None = None
    imported: Summary | None = None
    selected: list[Selected] = []
    predicted: Findings | None = None


class Failed(_News):
    """Another attempt would fail too."""

    type: Literal["failed"] = "failed"
    code: str
    message: str
    traceback: str | None = None


class Lost(_News):
    """The fault was the machine's, so another attempt may work."""

    type: Literal["lost"] = "lost"
    cause: str
    traceback: str | None = None
    room: int = 0
    """If storage refused a file, about how many bytes the task needs there."""


class Dropped(_News):
    """The answer to Stop."""

    type: Literal["dropped"] = "dropped"


Result = Done | Failed | Lost | Dropped
Event = Ready | Progress | Recorded | Checkpointed | Result

parse_command = TypeAdapter[Batch | Stop](Annotated[Batch | Stop, Field(discriminator="type")]).validate_json
parse_event = TypeAdapter[Event](Annotated[Event, Field(discriminator="type")]).validate_json
