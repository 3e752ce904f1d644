"""Jobs: submitting, following and changing them."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from time import monotonic
from typing import Annotated

import structlog
from fastapi import APIRouter, Body, Depends, Request, Response
from fastapi.sse import EventSourceResponse
from pydantic import RootModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from api import examples, permissions
from api.dependencies import IdempotencyKey, Owner, Service, Wake
from api.paging import Page, Paging
from api.polling import Resource, Wait
from api.problems import Unauthenticated
from core.methods.registry import AnySpec
from core.plan import Json
from core.specs.base import Record, Spec
from core.specs.experiment import Seeds
from store import jobs, queue
from store.database import Unreachable
from store.lookup import NotFound, find
from store.tables import Job, State

router = APIRouter(prefix="/jobs", tags=["jobs"])
log = structlog.get_logger()

_RECHECK_SECONDS = 5


class JobSpec(RootModel[AnySpec]):
    """An experiment. Only `dataset` is required."""


class JobView(Resource):
    name: str | None
    subject: str
    """What it trains, such as "dann on USPS to MNIST"."""
    title: str
    """Its name, or else its subject."""
    owner: str
    created_at: datetime
    runs: dict[State, int]
    """How many of its runs are in each state."""
    waiting: str | None
    """Why no live worker can take its queued runs."""
    spec: Json
    """With every default on which its cells agree."""


class DryRun(Record):
    spec: Json
    runs: int


class MoreSeeds(Spec):
    seeds: Seeds


def _show_all(session: Session, rows: Sequence[Job]) -> list[JobView]:
    copied = ("id", "name", "owner", "created_at", "spec")
    views = []
    for job, status, subject in zip(rows, jobs.statuses(session, rows), jobs.subjects(session, rows), strict=True):
        fields = {name: getattr(job, name) for name in copied}
        views.append(JobView(**fields, **dict(status), subject=subject, title=job.name or subject))
    return views


def show(session: Session, id: str) -> JobView:
    return _show_all(session, [find(session, Job, id, "job")])[0]


@router.post("", status_code=202, responses={200: {"model": DryRun, "description": "A dry run"}})
def submit_job(
    spec: Annotated[JobSpec, Body(openapi_examples=examples.JOBS)],
    service: Service,
    owner: Owner,
    wake: Wake,
    response: Response,
    dry_run: bool = False,
    idempotency_key: IdempotencyKey = None,
) -> JobView | DryRun:
    """Queue one run per grid cell, seed and fold. With `dry_run`, only resolve the spec and count the runs."""
    if dry_run:
        response.status_code = 200
        with service.database.read() as session:
            return DryRun.model_validate(jobs.plan_job(session, spec.root))
    id = jobs.submit(service.database, spec.root, owner, idempotency_key)
    response.headers["Location"] = f"/v1/jobs/{id}"
    with service.database.read() as session:
        job = show(session, id)
    log.info("submitted", job=id, by=owner, runs=sum(job.runs.values()))
    wake(job.runs["queued"])
    return job


@router.get("")
def list_jobs(service: Service, paging: Paging) -> Page[JobView]:
    """Newest first."""
    with service.database.read() as session:
        return paging.by_id(session, select(Job), Job.id, partial(_show_all, session))


@router.get("/{id}")
async def get_job(id: str, service: Service, wait: Wait = 0) -> JobView:
    return await service.watcher.settled(partial(show, id=id), wait)


@router.delete("/{id}", status_code=204)
def delete_job(id: str, service: Service, caller: Owner) -> None:
    """Stop the job, and delete its results and models."""
    jobs.remove(service.database, service.storage, id)
    log.info("deleted", job=id, by=caller)


@router.post("/{id}/cancel", status_code=202)
def cancel_job(id: str, service: Service, caller: Owner) -> JobView:
    """Cancel the runs that have not finished. Finished ones keep their results."""
    with service.database.write() as session:
        cancelled = queue.cancel(session, jobs.lock(session, id).id)
        log.info("cancelled", job=id, by=caller, runs=len(cancelled))
        return show(session, id)


@router.post("/{id}/retry", status_code=202)
def retry_job(id: str, service: Service, caller: Owner, wake: Wake) -> JobView:
    """Queue the failed and cancelled runs again."""
    with service.database.write() as session:
        retried = queue.retry(session, jobs.lock(session, id).id)
        log.info("retried", job=id, by=caller, runs=len(retried))
        wake(len(retried))
        return show(session, id)


@router.post("/{id}/seeds", status_code=202)
def add_seeds(id: str, more: MoreSeeds, service: Service, wake: Wake) -> JobView:
    """Add runs for the seeds that the job does not have yet."""
    with service.database.write() as session:
        jobs.add_seeds(session, jobs.lock(session, id), more.seeds)
        job = show(session, id)
    wake(job.runs["queued"])
    return job


async def _existing(id: str, service: Service) -> JobView:
    """Once a stream has begun, it is too late for a 404."""
    return await get_job(id, service)


@router.get("/{id}/events", response_class=EventSourceResponse)
async def follow_job(
    job: Annotated[JobView, Depends(_existing)], request: Request, service: Service
) -> AsyncIterator[JobView]:
    """Server-sent events: the job each time it changes.

    The stream ends on a final state, on deletion, or once its token is revoked or may no longer read the job.
    """
    last, checked = None, monotonic()
    with suppress(NotFound, Unauthenticated):
        async for view in service.watcher.watch(partial(show, id=job.id)):
            if view != last or monotonic() - checked > _RECHECK_SECONDS:
                try:
                    await permissions.check_again(request, service)
                except Unreachable:
                    continue
                checked = monotonic()
            if view != last:
                yield view
            last = view
