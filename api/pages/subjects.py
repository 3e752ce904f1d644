"""What a job is about, in a few words."""

from sqlalchemy import select
from sqlalchemy.orm import Session, aliased

from api.routes.jobs import JobView
from store.tables import DatasetRow, Task


def subject(session: Session, job: JobView) -> str:
    """Such as "dann on USPS to MNIST". The runs name the datasets, since a grid may override the spec's."""
    source, target = aliased(DatasetRow), aliased(DatasetRow)
    used = (
        select(source.name, target.name)
        .join_from(Task, source, source.id == Task.dataset_id)
        .outerjoin(target, target.id == Task.target_id)
        .where(Task.job_id == job.id)
    )
    names = sorted(" to ".join(filter(None, pair)) for pair in session.execute(used.distinct()))
    return f"{'Grid' if job.spec['grid'] else job.spec['method']} on {', '.join(names)}"
