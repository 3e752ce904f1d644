"""The service itself: what it can do, who does it, and whether it is well."""

from collections import defaultdict
from datetime import datetime
from typing import get_args

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from sqlalchemy import select

from api.dependencies import BEARER, Owner, Service
from api.paging import Page, Paging
from api.problems import documented
from core.methods.m2 import M2Spec
from core.methods.registry import METHODS
from core.plan import Json
from core.specs.base import Record
from core.specs.builtin import BUILTINS
from core.specs.features import feature_names
from core.specs.labels import LabelPolicy
from core.specs.results import Environment
from core.specs.split import SplitPolicy
from store import access, files, workers
from store.tables import Task

router = APIRouter(tags=["service"])
root_router = APIRouter(tags=["service"])


class Catalog(Record):
    """The values that a spec may use. In each list the default comes first."""

    methods: dict[str, Json]
    """The JSON schema of each method's spec."""
    priors: list[str]
    divergences: list[str]
    features: list[str]
    split_policies: list[str]
    label_policies: list[str]
    datasets: list[str]
    """The built-in ones."""


class WorkerView(workers.Packages, Environment):
    """A live worker, with the methods and extractors that it has installed."""

    id: str
    note: str | None = None
    """Why `auto` chose the CPU on a machine with a GPU."""
    started_at: datetime
    seen_at: datetime
    trains: bool
    """False for a worker that takes only imports, selections and predictions."""
    paused: str | None
    """Why it takes no work now."""
    busy: bool
    tasks: list[str]
    """The ids of the runs, or of the dataset, selection or prediction, in hand: those that the caller may see."""


class HealthView(Record):
    status: str = "ok"


@router.get("/catalog")
def get_catalog() -> Catalog:
    return Catalog(
        methods={name: method.spec.model_json_schema() for name, method in METHODS.items()},
        priors=get_args(M2Spec.model_fields["prior"].annotation),
        divergences=get_args(M2Spec.model_fields["divergence"].annotation),
        features=feature_names(),
        split_policies=get_args(SplitPolicy),
        label_policies=get_args(LabelPolicy),
        datasets=list(BUILTINS),
    )


@router.get("/workers")
def list_workers(service: Service, caller: Owner, paging: Paging) -> Page[WorkerView]:
    """The workers heard from within the last lease."""
    with service.database.read() as session:
        running, in_hand = select(Task.worker, Task.id).filter_by(state="running"), defaultdict(list)
        busy = set(session.scalars(running))
        for worker, id in session.execute(running.where(access.visible(Task, caller)).order_by(Task.id)):
            in_hand[worker].append(id)
        views = []
        for row in workers.alive(session):
            facts = {name: getattr(row, name) for name in ("id", "started_at", "seen_at", "paused")} | row.environment
            views.append(WorkerView(**facts, trains=bool(row.trains), busy=row.id in busy, tasks=in_hand[row.id]))
        return paging.by_position(views)


@root_router.get("/healthz")
async def alive() -> HealthView:
    """The process answers."""
    return HealthView()


@root_router.get("/readyz", response_model=HealthView, responses=documented(503))
def ready(service: Service) -> HealthView:
    """The database answers and the storage takes a file. Without the broker, work only starts a moment later."""
    with service.database.read() as session:
        session.execute(select(Task.id).limit(1))
    files.probe(service.storage)
    return HealthView()


@root_router.get("/metrics", response_class=PlainTextResponse, dependencies=[BEARER], responses=documented(401, 503))
def get_metrics(service: Service) -> Response:
    """For Prometheus."""
    return Response(generate_latest(service.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)
