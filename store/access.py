"""Who may do what: the one rule, as conditions for SQL.

Rights are given on datasets. A job, a run, a selection or a prediction is seen by those who may read every dataset
behind it, and changed by its owner. The administrator may do everything.
"""

from typing import Any, Literal

from sqlalchemy import ColumnElement, SQLColumnExpression, exists, literal, or_, select, true
from sqlalchemy.orm import Session, aliased

from core.errors import Failure
from store.tables import DatasetRow, Job, Member, Role, Run, Task

ADMINISTRATOR, EVERYONE = "admin", "everyone"
Right = Literal[Role, "owner"]
Name = str | SQLColumnExpression[str]
"""A token's name, or a column of them."""


class Forbidden(Failure):
    code = "forbidden"


def caller_of(session: Session) -> str:
    """Workers and the service's own upkeep see everything."""
    return session.info.get("caller", ADMINISTRATOR)


def _holds(name: Name, dataset: Any, *roles: Role) -> ColumnElement[bool]:
    name = literal(name) if isinstance(name, str) else name
    shared = exists().where(Member.dataset_id == dataset.id, Member.name.in_([name, EVERYONE]), Member.role.in_(roles))
    return or_(name == ADMINISTRATOR, dataset.owner == name, shared.correlate_except(Member))


def may_label(session: Session, dataset_id: str, name: str) -> bool:
    upload = select(DatasetRow.id).where(DatasetRow.id == dataset_id, DatasetRow.owner.is_not(None))
    return session.scalar(upload.where(_holds(name, DatasetRow, "labeller"))) is not None


def _reads(name: Name, dataset_id: SQLColumnExpression[Any]) -> ColumnElement[bool]:
    dataset = aliased(DatasetRow)
    readable = dataset.owner.is_(None) | _holds(name, dataset, "reader", "labeller")
    return exists().where(dataset.id == dataset_id, readable).correlate_except(dataset)


def _sees_job(name: Name, job_id: SQLColumnExpression[Any]) -> ColumnElement[bool]:
    # The runs name the datasets, since a grid may override the spec's.
    run = aliased(Task)
    hidden = ~_reads(name, run.dataset_id) | (run.target_id.is_not(None) & ~_reads(name, run.target_id))
    return ~exists().where(run.job_id == job_id, hidden).correlate_except(run)


def _sees_task(name: Name) -> ColumnElement[bool]:
    run, run_id = aliased(Task), Task.spec["run"].as_string()
    model = exists().where(run.id == run_id).correlate_except(run)
    # Once its model is deleted, nothing says who may see what a prediction reveals of it.
    without_model = ~model & ((Task.kind != "prediction") | (Task.owner == name))
    sees_model = model.where(_sees_job(name, run.job_id)) | without_model
    return _reads(name, Task.dataset_id) & _sees_job(name, Task.job_id) & sees_model


def visible(table: type[Any], name: Name) -> ColumnElement[bool]:
    """The rows of `datasets`, `jobs`, `runs` or `tasks` that `name` may see. Any other table raises KeyError."""
    if isinstance(name, str) and name == ADMINISTRATOR:
        return true()
    if table is Task:
        return _sees_task(name)
    if table is DatasetRow:
        return _reads(name, DatasetRow.id)
    return _sees_job(name, {Job: Job.id, Run: Run.job_id}[table])


def require(session: Session, row: DatasetRow | Job | Task, caller: str, right: Right) -> None:
    """Raises Forbidden unless `caller`, who can see `row`, has this right over it."""
    if right == "reader" or caller in (row.owner, ADMINISTRATOR):
        return
    # A selection or a prediction is stored with its dataset, whose owner may clear it away.
    if isinstance(row, Task) and not row.job_id and session.get_one(DatasetRow, row.dataset_id).owner == caller:
        return
    if right == "owner":
        raise Forbidden(f"Only its owner '{row.owner}' or the administrator can do this, and this token is '{caller}'.")
    if not may_label(session, row.id, caller):
        raise Forbidden(
            f"'{caller}' may read this dataset, but not label it. Its owner '{row.owner}' can allow that with "
            f"`fewlabel share {row.id} {caller} --role labeller`."
        )
