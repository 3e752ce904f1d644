"""The service itself: what it can do, who does it, and whether it is well."""

import tempfile
from datetime import datetime
from typing import get_args

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import select

from api.dependencies import Service
from api.paging import Page, Paging
from api.problems import documented
from core.specs.base import Record
from core.specs.builtin import BUILTINS
from core.specs.features import FeatureName
from core.specs.labels import LabelPolicy
from core.specs.methods import METHODS
from core.specs.methods.m2 import M2Spec
from core.specs.plan import Json
from core.specs.split import SplitPolicy
from store import workers
from store.tables import Task

router = APIRouter(tags=["service"])
open_router = APIRouter(tags=["service"])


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


class WorkerView(Record):
    id: str
    device: str
    versions: dict[str, str]
    started_at: datetime
    seen_at: datetime
    task: str | None
    """The id of the run, dataset, selection or prediction in hand."""


class Health(Record):
    status: str = "ok"


@router.get("/catalog")
def get_catalog() -> Catalog:
    return Catalog(
        methods={name: spec.model_json_schema() for name, spec in METHODS.items()},
        priors=get_args(M2Spec.model_fields["prior"].annotation),
        divergences=get_args(M2Spec.model_fields["divergence"].annotation),
        features=get_args(FeatureName),
        split_policies=get_args(SplitPolicy),
        label_policies=get_args(LabelPolicy),
        datasets=list(BUILTINS),
    )


@router.get("/workers")
def list_workers(service: Service, paging: Paging) -> Page[WorkerView]:
    """The workers heard from within the last lease."""
    with service.database.read() as session:
        in_hand = {task.worker: task.id for task in session.scalars(select(Task).filter_by(state="running"))}
        return paging.by_position(
            [
                WorkerView(
                    id=row.id,
                    started_at=row.started_at,
                    seen_at=row.seen_at,
                    task=in_hand.get(row.id),
                    **row.environment,
                )
                for row in workers.alive(session, service.settings.lease_seconds)
            ]
        )


@open_router.get("/healthz")
async def alive() -> Health:
    """The process answers."""
    return Health()


@open_router.get("/readyz", response_model=Health, responses=documented(503))
def ready(service: Service) -> Health:
    """The database and the storage answer, so work can be taken. Without the broker it only starts later."""
    with service.database.read() as session:
        session.execute(select(Task.id).limit(1))
    with tempfile.TemporaryFile(dir=service.storage.root):
        return Health()


@open_router.get("/", include_in_schema=False)
async def home() -> Response:
    return RedirectResponse("docs")
