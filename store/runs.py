"""Writing a run's results, and reading them back as tallies."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

from sqlalchemy import ColumnElement, delete, func, insert, select, update
from sqlalchemy.orm import Session

from core.plan import Json, RunKind
from core.specs.results import METRICS, ClassTally, ClusterTally, HistoryPoint, RunReport, Tally
from core.validation.metrics import scores, wilson
from store.tables import ClassRow, ClusterRow, HistoryRow, Run, State, Task


@dataclass(frozen=True)
class RunFigures:
    """What a summary needs of a run. Thousands of these load far faster than whole rows."""

    id: str
    kind: RunKind
    seed: int
    state: State
    notes: list[str]
    adapted: bool
    figures: dict[str, float | None]


@dataclass(frozen=True)
class Untrained:
    """A cluster that had test rows and no training rows in some runs of a cell."""

    cell: int
    cluster: int
    label: str
    runs: int
    recall: float
    """In those runs."""


def record(session: Session, run_id: str, report: RunReport) -> None:
    values = report.model_dump(exclude={"evaluation", "adaptation"}) | dict(report.adaptation or {})
    if evaluation := report.evaluation:
        values |= dict(scores(evaluation.classes)) | evaluation.model_dump(exclude={"classes", "clusters"})
        classes = [_row(run_id, each) | {"position": index} for index, each in enumerate(evaluation.classes)]
        keep_batched = {"render_nulls": True}
        session.execute(insert(ClassRow), classes, execution_options=keep_batched)
        if clusters := [_row(run_id, each) for each in evaluation.clusters]:
            session.execute(insert(ClusterRow), clusters, execution_options=keep_batched)
    session.execute(update(Run).where(Run.id == run_id).values(values))


def _row(run_id: str, tally: Tally) -> Json:
    """The counts, and for people who read with SQL, the figures that follow from them."""
    low, high = wilson(tally.correct, tally.test_size) or (None, None)
    figures = {"precision": tally.precision, "recall": tally.recall, "f1": tally.f1}
    return tally.model_dump() | figures | {"run_id": run_id, "recall_low": low, "recall_high": high}


def extend_history(session: Session, run_id: str, points: Sequence[HistoryPoint]) -> None:
    """A resumed run repeats the points since its checkpoint; they replace the earlier ones."""
    if points:
        session.execute(delete(HistoryRow).where(HistoryRow.run_id == run_id, HistoryRow.step >= points[0].step))
        session.execute(insert(HistoryRow), [point.model_dump() | {"run_id": run_id} for point in points])


def class_tallies(session: Session, run_ids: Sequence[str]) -> dict[str, list[ClassTally]]:
    tallies = defaultdict(list)
    for row in session.scalars(select(ClassRow).where(ClassRow.run_id.in_(run_ids)).order_by(ClassRow.position)):
        tallies[row.run_id].append(ClassTally.model_validate(row))
    return tallies


def cluster_tallies(session: Session, run_ids: Sequence[str]) -> list[ClusterTally]:
    rows = session.scalars(select(ClusterRow).where(ClusterRow.run_id.in_(run_ids)).order_by(ClusterRow.run_id))
    return [ClusterTally.model_validate(row) for row in rows]


def pooled_tallies(session: Session, *where: ColumnElement[bool]) -> Iterator[tuple[tuple[int, int], list[ClassTally]]]:
    """The class tallies of each cell and seed among the matching runs, summed over its finished folds."""
    counts = ("train_size", "test_size", "correct", "false_positives", "baseline_correct")
    keys = (Run.cell, Run.seed, ClassRow.position, ClassRow.label)
    sums = [func.sum(getattr(ClassRow, name)).label(name) for name in counts]
    rows = session.execute(select(*keys, *sums).join(Run).where(*where).group_by(*keys).order_by(*keys))
    names = list(rows.keys())
    for key, classes in groupby(rows, itemgetter(0, 1)):
        yield key, [ClassTally.model_validate(dict(zip(names, row, strict=True))) for row in classes]


def outcomes(session: Session, *where: ColumnElement[bool]) -> dict[int, list[RunFigures]]:
    """The matching runs by cell, in the order they were queued."""
    facts = (Run.id, Run.kind, Run.seed, Task.state, Task.notes, Run.predicted_class_shares.is_not(None))
    query = select(Run.cell, *facts, *(getattr(Run, name) for name in METRICS)).join(Task).where(*where)
    found = defaultdict(list)
    for cell, id, kind, seed, state, notes, adapted, *values in session.execute(query.order_by(Run.id)):
        found[cell].append(RunFigures(id, kind, seed, state, notes, adapted, dict(zip(METRICS, values, strict=True))))
    return found


def untrained(session: Session, *where: ColumnElement[bool]) -> list[Untrained]:
    """The clusters that any matching run tested without training on. A target's clusters never teach, so not those."""
    keys = (Run.cell, ClusterRow.cluster, ClusterRow.label)
    unseen = (ClusterRow.train_size == 0, ClusterRow.test_size > 0, Run.predicted_class_shares.is_(None))
    counts = (func.count(), func.sum(ClusterRow.correct), func.sum(ClusterRow.test_size))
    query = select(*keys, *counts).join(Run).where(*where, *unseen).group_by(*keys).order_by(*keys)
    return [
        Untrained(cell, cluster, label, count, correct / tested)
        for cell, cluster, label, count, correct, tested in session.execute(query)
    ]


def errors(session: Session, *where: ColumnElement[bool]) -> list[tuple[str | None, int]]:
    """The messages of the matching runs that failed, each with how many did, commonest first."""
    failed = select(Task.error_message, func.count()).join(Run).where(Task.state == "failed", *where)
    query = failed.group_by(Task.error_message).order_by(func.count().desc(), Task.error_message)
    return [(message, count) for message, count in session.execute(query)]
