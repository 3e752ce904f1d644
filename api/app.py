"""The FastAPI app."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Security
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from api import problems
from api.dependencies import Backend
from api.gate import STATIC, Gate
from api.limits import MAX_SPEC_BYTES, ExplainTooLarge
from api.routes import datasets, items, jobs, labels, predictions, results, runs, selections, service
from store import files
from store.broker import celery_app
from store.database import Database
from store.migrate import migrate
from store.settings import Settings
from store.sweeper import Sweeper

_DESCRIPTION = """Training jobs for people with much data and few labels.

Press **Authorize** and paste the token. Then open **POST /v1/jobs**, press **Try it out**, pick an example and
execute it. Give the `id` that comes back to **GET /v1/jobs/{id}/results**, with `wait` set to 60."""


def create_app(settings: Settings) -> FastAPI:
    """Migrates the database, and makes a token if there is none."""
    token = settings.ensure_token()
    backend = Backend(
        settings, Database(settings.database_url), files.storage(settings), celery_app(settings.broker_url)
    )
    backend.storage.root.mkdir(parents=True, exist_ok=True)
    migrate(backend.database)

    @asynccontextmanager
    async def sweeping(app: FastAPI) -> AsyncIterator[None]:
        stopping = threading.Event()
        Sweeper(backend.database, settings.lease_seconds).start(stopping)
        yield
        stopping.set()

    app: FastAPI = FastAPIOffline(
        title="fewlabel",
        version=version("fewlabel"),
        description=_DESCRIPTION,
        lifespan=sweeping,
        redoc_url=None,
        static_url=STATIC,
        swagger_ui_parameters={"defaultModelsExpandDepth": 0, "validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.backend = backend
    problems.install(app)
    app.add_middleware(ExplainTooLarge)
    app.add_middleware(Gate, token=token)

    # Gate checks the token; this dependency only tells OpenAPI that there is one.
    v1 = APIRouter(
        prefix="/v1",
        dependencies=[Security(HTTPBearer(auto_error=False))],
        responses=problems.documented(400, 401, 404, 409, 413, 415, 422, 503),
        max_body_size=MAX_SPEC_BYTES,
    )
    for resource in (jobs, results, runs, datasets, items, labels, selections, predictions, service):
        v1.include_router(resource.router)
    app.include_router(v1)
    app.include_router(service.open_router)
    return app
