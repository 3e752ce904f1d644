"""What handlers ask for. They open their own short transactions, so a long poll holds no connection."""

from dataclasses import dataclass, replace
from typing import Annotated

from celery import Celery
from fastapi import BackgroundTasks, Depends, Header, Request, Security
from fastapi.security import HTTPBearer
from prometheus_client import CollectorRegistry

from api.auth import Credentials
from api.polling import Watcher
from core.data.folder import Folder
from store import broker
from store.database import Database
from store.settings import Settings


@dataclass(frozen=True)
class Backend:
    settings: Settings
    database: Database
    storage: Folder
    celery: Celery
    credentials: Credentials
    watcher: Watcher
    metrics: CollectorRegistry


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return replace(backend, database=backend.database.seen_by(request.state.owner))


async def _owner(request: Request) -> str:
    return request.state.owner


Service = Annotated[Backend, Depends(_backend)]
Owner = Annotated[str, Depends(_owner)]
IdempotencyKey = Annotated[
    str | None, Header(pattern=r"^[ -~]{1,255}$", description="With the same key, a repeat gives the first answer.")
]
# `auth` checks the token; this only tells OpenAPI that there is one.
BEARER = Security(HTTPBearer(auto_error=False))


@dataclass
class _Wake:
    """Wakes workers once the response is sent, so a slow broker delays no request."""

    service: Service
    background: BackgroundTasks

    def __call__(self, workers: int = 1) -> None:
        self.background.add_task(broker.wake, self.service.celery, workers)


Wake = Annotated[_Wake, Depends()]
