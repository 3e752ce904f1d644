"""Sharing a dataset with other tokens."""

from collections.abc import Sequence

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from store import access, queue
from store.access import ADMINISTRATOR, EVERYONE
from store.lookup import Conflict, NotFound, find
from store.tables import OPEN, DatasetRow, Job, Member, Role, Task, Token


def listed(session: Session, id: str) -> Sequence[Member]:
    dataset = find(session, DatasetRow, id, "dataset")
    return session.scalars(select(Member).filter_by(dataset_id=dataset.id).order_by(Member.name)).all()


def _lock(session: Session, id: str) -> DatasetRow:
    """Changes to one dataset's members take turns."""
    return find(session, DatasetRow, id, "dataset", with_for_update={"key_share": True})


def share(session: Session, id: str, name: str, role: Role) -> Member:
    if name in (_lock(session, id).owner, ADMINISTRATOR):
        raise Conflict(f"'{name}' may do everything with this dataset already, and needs no role.")
    # A slip in a name must not open the dataset to whoever gets that name later.
    if name != EVERYONE and not session.get(Token, name):
        raise NotFound(f"There is no token named '{name}'. Check the name, or make it with `fewlabel token create`.")
    return session.merge(Member(dataset_id=id, name=name, role=role))


def unshare(session: Session, id: str, name: str) -> None:
    """Also cancels the work that its owners can no longer see, and so could not stop."""
    if not (member := session.get(Member, (_lock(session, id).id, name))):
        raise NotFound(f"'{name}' is no member of this dataset. GET /v1/datasets/{id}/members lists them.")
    session.delete(member)
    session.flush()
    unfinished = Job.id.in_(select(Task.job_id).where(Task.state.in_(OPEN)))
    jobs = jobs_on(id).where(unfinished, ~access.visible(Job, Job.owner))
    short = select(Task).where(Task.job_id.is_(None), Task.state.in_(OPEN), ~access.visible(Task, Task.owner))
    for work in [*session.scalars(jobs), *session.scalars(short)]:
        queue.cancel(session, work.id)


def jobs_on(id: str) -> Select[Job]:
    """Everybody's jobs that use this dataset, also as a target."""
    uses_it = (Task.dataset_id == id) | (Task.target_id == id)
    return select(Job).where(Job.id.in_(select(Task.job_id).where(uses_it))).order_by(Job.id)
