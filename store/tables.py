"""The tables. A change here needs a migration."""

import secrets
import time
from datetime import datetime
from typing import Annotated, Any, Literal

from sqlalchemy import JSON, Double, ForeignKey, ForeignKeyConstraint, Index, MetaData, Text, UniqueConstraint, false
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from core.plan import Json, RunKind
from core.specs.experiment import Device
from core.specs.results import METRICS
from store.database import Timestamp, now

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
TaskKind = Literal["import", "selection", "prediction", "run"]
Role = Literal["reader", "labeller"]
OPEN: tuple[State, ...] = ("queued", "running")

_Key = Annotated[str, mapped_column(primary_key=True)]
_Number = Annotated[int, mapped_column(primary_key=True, autoincrement=False)]
_Created = Annotated[datetime, mapped_column(default=now())]
_Notes = Annotated[list[str], mapped_column(JSON, default=list)]
_RunKey = Annotated[str, mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)]


def new_id(prefix: str) -> str:
    """Ids sort by the time they were made, so they double as paging cursors."""
    return f"{prefix}_{time.time_ns() // 1000:013x}{secrets.token_hex(3)}"


def age(id: str) -> float:
    """The seconds since `new_id` made this id, or the job's id that a run's starts with."""
    return time.time() - int(id.partition("_")[2][:13], 16) / 1e6


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {
        str: Text,
        float: Double,
        datetime: Timestamp,
        Json: JSON(none_as_null=True),
        Literal: Text,
    }


class DatasetRow(Base):
    __tablename__ = "datasets"
    __table_args__ = (Index(None, "owner", "idempotency_key", unique=True),)

    id: Mapped[_Key]
    name: Mapped[str]
    owner: Mapped[str | None]
    """None for a built-in dataset."""
    created_at: Mapped[_Created]
    folder: Mapped[str | None]
    """Where its files are. Like `layout` and `label_version`, it is set when the import succeeds."""
    layout: Mapped[Json | None]
    label_version: Mapped[int | None]
    idempotency_key: Mapped[str | None]
    request_hash: Mapped[str | None]


class Member(Base):
    __tablename__ = "members"

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True)
    name: Mapped[_Key]
    """A token's, or `everyone`."""
    role: Mapped[Role]


class LabelVersion(Base):
    __tablename__ = "label_versions"

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True)
    version: Mapped[_Number]
    file: Mapped[str]
    label_counts: Mapped[Json] = mapped_column("census")
    created_at: Mapped[_Created]


class Job(Base):
    __tablename__ = "jobs"
    __table_args__ = (UniqueConstraint("owner", "idempotency_key"),)

    id: Mapped[_Key]
    name: Mapped[str | None]
    owner: Mapped[str]
    spec: Mapped[Json]
    idempotency_key: Mapped[str | None]
    request_hash: Mapped[str]
    priority: Mapped[int] = mapped_column(server_default="0")
    device: Mapped[Device] = mapped_column(server_default="auto")
    created_at: Mapped[_Created]


class CellRow(Base):
    __tablename__ = "cells"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    cell: Mapped[_Number]
    params: Mapped[Json]
    spec: Mapped[Json]


class Task(Base):
    """One unit of work in the queue. It shares its id with the run, dataset, selection or prediction."""

    __tablename__ = "tasks"
    __table_args__ = (
        Index(None, "state", "owner", "job_id", "id"),
        Index(None, "job_id", "started_at"),
        Index(None, "job_id", "state"),
        Index(None, "owner", "started_at"),
    )

    id: Mapped[_Key]
    kind: Mapped[TaskKind]
    owner: Mapped[str]
    job_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"))
    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id"), index=True)
    label_version: Mapped[int | None]
    target_id: Mapped[str | None] = mapped_column(ForeignKey("datasets.id"), index=True)
    """The dataset that a run adapts to."""
    target_label_version: Mapped[int | None]
    spec: Mapped[Json | None]
    """A run's spec is on its cell."""
    pack: Mapped[str | None]
    """Runs of a job that share it can train together."""
    needs: Mapped[str] = mapped_column(server_default="{}")
    """The methods and extractors that its worker must have: `workers.Packages`, as JSON."""
    by_labeller: Mapped[bool] = mapped_column(server_default=false())
    """For a selection: whether its owner could label the dataset when it was made."""

    state: Mapped[State] = mapped_column(default="queued")
    attempt: Mapped[int] = mapped_column(default=0)
    """Raised by every claim. It fences all of that worker's writes."""
    losses: Mapped[int] = mapped_column(default=0)
    worker: Mapped[str | None]
    lease_until: Mapped[datetime | None]
    progress: Mapped[float] = mapped_column(default=0)
    checkpoint: Mapped[str | None]

    notes: Mapped[_Notes]
    error_code: Mapped[str | None]
    error_message: Mapped[str | None]
    traceback: Mapped[str | None] = mapped_column(deferred=True)
    """Of the exception, if any, behind the last failure or loss."""
    created_at: Mapped[_Created]
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    @property
    def log_ids(self) -> dict[str, object]:
        """What names an attempt in the log."""
        return ({"job": self.job_id} if self.job_id else {}) | {self.kind: self.id, "attempt": self.attempt}


class Run(Base):
    """It also has a column for each metric. Those, and everything below `fold`, are set when the run succeeds."""

    __tablename__ = "runs"
    __table_args__ = (
        ForeignKeyConstraint(["job_id", "cell"], ["cells.job_id", "cells.cell"], ondelete="CASCADE"),
        Index(None, "job_id", "cell"),
    )

    id: Mapped[str] = mapped_column(ForeignKey("tasks.id", ondelete="CASCADE"), primary_key=True)
    job_id: Mapped[str]
    cell: Mapped[int]
    kind: Mapped[RunKind]
    seed: Mapped[int]
    fold: Mapped[int | None]

    predicted_class_shares: Mapped[Json | None]
    split_hash: Mapped[str | None]
    labels_hash: Mapped[str | None]
    counts: Mapped[Json | None]
    seconds: Mapped[Json | None]
    environment: Mapped[Json | None]

    task: Mapped[Task] = relationship(lazy="joined", innerjoin=True, viewonly=True)
    grid_cell: Mapped[CellRow] = relationship(viewonly=True)

    @property
    def adapted(self) -> bool:
        return self.predicted_class_shares is not None


for _metric in METRICS:
    setattr(Run, _metric, mapped_column(Double))


class _Detections:
    label: Mapped[str] = mapped_column("class")
    train_size: Mapped[int]
    test_size: Mapped[int]
    correct: Mapped[int]
    false_positives: Mapped[int]
    precision: Mapped[float | None]
    recall: Mapped[float | None]
    f1: Mapped[float | None]
    recall_low: Mapped[float | None]
    recall_high: Mapped[float | None]
    confused_with: Mapped[Json]


class ClassRow(_Detections, Base):
    __tablename__ = "class_metrics"

    run_id: Mapped[_RunKey]
    position: Mapped[_Number]
    baseline_correct: Mapped[int | None]


class ClusterRow(_Detections, Base):
    __tablename__ = "cluster_metrics"

    run_id: Mapped[_RunKey]
    cluster: Mapped[_Number]
    examples: Mapped[list[str]] = mapped_column(JSON)


class HistoryRow(Base):
    __tablename__ = "history"

    run_id: Mapped[_RunKey]
    step: Mapped[_Number]
    epoch: Mapped[float]
    values: Mapped[Json] = mapped_column("figures")


class SelectedItem(Base):
    __tablename__ = "selected_items"
    __table_args__ = (Index(None, "row_index"),)

    selection_id: Mapped[str] = mapped_column(ForeignKey("tasks.id", ondelete="CASCADE"), primary_key=True)
    position: Mapped[_Number]
    row: Mapped[int] = mapped_column("row_index")
    id: Mapped[str] = mapped_column("item_id")
    audit: Mapped[bool]


class PredictionScore(Base):
    __tablename__ = "prediction_scores"

    prediction_id: Mapped[str] = mapped_column(ForeignKey("tasks.id", ondelete="CASCADE"), primary_key=True)
    classes: Mapped[list[Any]] = mapped_column(JSON)
    """Class tallies, where the dataset has labels."""
    proxy_a_distance: Mapped[float | None]


class Worker(Base):
    """A process that has checked in. An API does so only to keep a restore from happening under it."""

    __tablename__ = "workers"

    id: Mapped[_Key]
    is_api: Mapped[bool] = mapped_column(server_default=false())
    environment: Mapped[Json]
    trains: Mapped[str | None]
    """`cpu` or `cuda`; None for a worker that takes no runs."""
    paused: Mapped[str | None]
    """Why it takes no work now."""
    started_at: Mapped[_Created]
    seen_at: Mapped[_Created]
    expires_at: Mapped[datetime | None]


class Token(Base):
    __tablename__ = "tokens"

    name: Mapped[_Key]
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[_Created]


class SignIn(Base):
    """A browser's session."""

    __tablename__ = "sign_ins"

    digest: Mapped[_Key]
    """Of its cookie."""
    token_name: Mapped[str | None] = mapped_column(ForeignKey("tokens.name", ondelete="CASCADE"))
    """None for the administrator."""
    expires_at: Mapped[datetime]


class Tombstone(Base):
    """A folder in storage that is to go. The row stays, for machines that hold copies and were away."""

    __tablename__ = "tombstones"

    folder: Mapped[_Key]
    due_at: Mapped[datetime]
