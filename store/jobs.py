"""Jobs: a spec, its cells and their runs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache, partial
from typing import get_args

from sqlalchemy import delete, func, insert, select
from sqlalchemy.orm import Session, aliased

from core.data.folder import Folder
from core.methods.registry import parse_spec
from core.plan import Cell, Json, Plan, check_run_count, pack_key, plan, run_spec
from core.specs.base import Record
from core.specs.experiment import ExperimentSpec
from store import datasets, files, janitor, workers
from store.database import Database
from store.idempotency import Submission, digest
from store.lookup import Conflict, find
from store.tables import CellRow, DatasetRow, Job, Run, State, Task, new_id


class Error(Record):
    code: str
    message: str


class Status(Record):
    state: State
    error: Error | None
    progress: float
    runs: dict[State, int]
    waiting: str | None


def plan_job(session: Session, spec: ExperimentSpec) -> Plan:
    return plan(spec, cache(partial(datasets.summary, session)))


def submit(database: Database, spec: ExperimentSpec, owner: str, idempotency_key: str | None = None) -> str:
    """Write the job and all its runs in one transaction. A repeated key gives the first job again."""
    submission = Submission(owner, idempotency_key, digest(spec.model_dump()))
    return submission.once(database, Job, partial(_create, database, spec, submission))


def _create(database: Database, spec: ExperimentSpec, submission: Submission) -> str:
    with database.read() as session:
        planned = plan_job(session, spec)
    job = Job(id=new_id("job"), name=spec.name, priority=spec.priority, device=spec.device, **asdict(submission))
    job.spec = planned.spec
    with database.write() as session:
        pins = [_pins(cell.spec) for cell in planned.cells]
        for dataset in {pin[key] for pin in pins for key in ("dataset_id", "target_id") if pin[key]}:
            datasets.hold(session, dataset)
        session.add(job)
        cells = [
            {"job_id": job.id, "cell": index, "params": cell.params, "spec": run_spec(cell.spec)}
            for index, cell in enumerate(planned.cells)
        ]
        session.execute(insert(CellRow), cells)
        _add_runs(session, job, planned.cells, spec.seeds, existing=0)
    return job.id


def statuses(session: Session, jobs: Sequence[Job]) -> list[Status]:
    """How each job stands, from its runs."""
    runs = {job.id: Counter[State](dict.fromkeys(get_args(State), 0)) for job in jobs}
    done = dict.fromkeys(runs, 0.0)
    queued: dict[str, list[str]] = defaultdict(list)
    keys = Task.job_id, Task.state, Task.needs
    grouped = select(*keys, func.count(), func.sum(Task.progress)).where(Task.job_id.in_(runs)).group_by(*keys)
    for id, state, needs, count, progress in session.execute(grouped.order_by(*keys)):
        assert id
        runs[id][state] += count
        queued[id] += [needs] if state == "queued" else []
        done[id] += count if state == "failed" else progress
    idle = {id for id, counts in runs.items() if counts["queued"] and not counts["running"]}
    alive = workers.alive(session) if idle else []
    return [
        Status(
            state=_state(runs[job.id]),
            error=_error(session, job, runs[job.id]) if _state(runs[job.id]) == "failed" else None,
            progress=done[job.id] / max(runs[job.id].total(), 1),
            runs=runs[job.id],
            waiting=workers.why_waiting(alive, job.device, queued[job.id]) if job.id in idle else None,
        )
        for job in jobs
    ]


def subjects(session: Session, jobs: Sequence[Job]) -> list[str]:
    """Such as "dann on USPS to MNIST". The runs name the datasets, since a grid may override the spec's."""
    names: dict[str | None, list[str]] = {job.id: [] for job in jobs}
    target = aliased(DatasetRow)
    used = select(Task.job_id, DatasetRow.name, target.name).join(DatasetRow, DatasetRow.id == Task.dataset_id)
    used = used.outerjoin(target, target.id == Task.target_id).where(Task.job_id.in_(names))
    for id, *pair in session.execute(used.distinct()):
        names[id].append(" to ".join(filter(None, pair)))
    methods = {job.id: "Grid" if job.spec["grid"] else job.spec["method"] for job in jobs}
    return [f"{method} on {', '.join(sorted(names[id]))}" for id, method in methods.items()]


def _state(runs: Counter[State]) -> State:
    if runs["queued"] == runs.total():
        return "queued"
    if runs["queued"] or runs["running"]:
        return "running"
    return "cancelled" if runs["cancelled"] else "failed" if runs["failed"] else "succeeded"


def _error(session: Session, job: Job, runs: Counter[State]) -> Error | None:
    first = session.scalar(select(Task).where(Task.job_id == job.id, Task.state == "failed").order_by(Task.id).limit(1))
    share = f"{runs['failed']} of {runs.total()} runs failed. The first: " if runs.total() > 1 else ""
    return Error(code=first.error_code, message=f"{share}{first.error_message}") if first else None


def lock(session: Session, id: str) -> Job:
    """The job, for a change. Changes to one job take turns."""
    # FOR NO KEY UPDATE. A stronger lock would deadlock with a worker, whose writes check their foreign keys.
    return find(session, Job, id, "job", with_for_update={"key_share": True})


def add_seeds(session: Session, job: Job, seeds: Sequence[int]) -> None:
    """Add runs for those of `seeds` that the job lacks. They use the label version that it started with."""
    id, known = job.id, set(job.spec["seeds"])
    if new := [seed for seed in seeds if seed not in known]:
        rows = session.scalars(select(CellRow).where(CellRow.job_id == id).order_by(CellRow.cell)).all()
        if lacking := workers.INSTALLED.lacks(workers.needs(*(row.spec for row in rows))):
            raise Conflict(f"This job needs {lacking}, which the API lacks. Install the package that adds it.")
        cells = [Cell(row.params, parse_spec(row.spec)) for row in rows]
        existing = session.scalars(select(func.count()).where(Run.job_id == id)).one()
        check_run_count(existing + len(new) * sum(cell.folds for cell in cells), "seeds")
        _add_runs(session, job, cells, new, existing)
        job.spec = job.spec | {"seeds": job.spec["seeds"] + new}


def _pins(spec: ExperimentSpec) -> Json:
    """The datasets that a resolved spec names, as columns of its tasks."""
    target, version = spec.target_pin
    pins = {"dataset_id": spec.dataset, "label_version": spec.label_version}
    return pins | {"target_id": target, "target_label_version": version}


def _add_runs(session: Session, job: Job, cells: Sequence[Cell], seeds: Sequence[int], existing: int) -> None:
    run_keys = [(index, run) for index, cell in enumerate(cells) for run in cell.run_keys(seeds, refit=not existing)]
    # Seed by seed, so that a grid has a first figure for every cell early.
    turn = {seed: position for position, seed in enumerate(seeds)}
    run_keys.sort(key=lambda pair: turn[pair[1].seed])
    tasks, runs, keys = [], [], [pack_key(cell.spec) for cell in cells]
    needs = [workers.needs(run_spec(cell.spec)) for cell in cells]
    for number, (index, run) in enumerate(run_keys, existing):
        both = {"id": f"run_{job.id.removeprefix('job_')}_{number:04}", "job_id": job.id}
        spec, pack = cells[index].spec, keys[index]
        # A pack shares its training pool, and only a dataset's own split is the same for every seed.
        if pack and (spec.split.policy != "given" or run.kind == "refit"):
            pack += f"-{run.kind}-{run.seed}-{run.fold}"
        tasks.append(both | _pins(spec) | {"kind": "run", "owner": job.owner, "pack": pack, "needs": needs[index]})
        runs.append(both | {"cell": index, "kind": run.kind, "seed": run.seed, "fold": run.fold})
    session.execute(insert(Task), tasks, execution_options={"render_nulls": True})
    session.execute(insert(Run), runs, execution_options={"render_nulls": True})


def remove(database: Database, storage: Folder, id: str) -> None:
    """Delete a job with its results and models. Its running runs lose their leases and stop."""
    with janitor.deleting(database, storage, files.of_job(id)) as session:
        lock(session, id)
        # Tasks first: workers, too, lock a task before its run.
        session.execute(delete(Task).where(Task.job_id == id))
        session.execute(delete(Job).where(Job.id == id))
