"""The FastAPI app."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib.metadata import version

from fastapi import APIRouter, Depends, FastAPI
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from api import metrics, problems
from api.auth import STATIC, Authenticate, Credentials, GuardResponses
from api.dependencies import BEARER, Backend
from api.pages import home, labelling, report, signin
from api.pages.render import STATIC_FILES, ProblemPages
from api.permissions import authorise
from api.polling import Watcher
from api.problems import MAX_SPEC_BYTES, ExplainTooLarge
from api.routes import datasets, items, jobs, labels, members, predictions, results, runs, selections, service
from store import files, workers
from store.background import every, start_upkeep
from store.broker import celery_app
from store.database import Database, Unreachable
from store.migrate import migrate
from store.settings import Settings

_DESCRIPTION = """Training jobs for people with much data and few labels.

Open the link that the server printed, or press **Authorize** and paste a token. Then open
**POST /v1/jobs**, press **Try it out**, pick an example and execute it. Its report is on the [front page](/).
For JSON, give the `id` that comes back to **GET /v1/jobs/{id}/results**, with `wait` set to 60."""


def create_app(settings: Settings) -> FastAPI:
    """Migrates the database, and makes a token if there is none."""
    database, storage = Database(settings.database_url), files.storage(settings)
    backend = Backend(
        settings,
        database,
        storage,
        celery_app(settings.broker_url),
        Credentials(database, settings.ensure_token()),
        Watcher(database),
        metrics.registry(database),
    )
    migrate(database)

    @asynccontextmanager
    async def upkeep(app: FastAPI) -> AsyncIterator[None]:
        stopping, id = threading.Event(), workers.new_id()

        def check_in() -> None:
            with suppress(*Unreachable), database.write() as session:
                if not stopping.is_set():
                    workers.check_in(session, id, settings.lease_seconds, is_api=True, environment={})

        every(settings.lease_seconds / 4, check_in, stopping)
        start_upkeep(settings, database, storage, stopping)
        every(5, partial(files.mark, database, storage), stopping)
        yield
        stopping.set()
        with suppress(*Unreachable), database.write() as session:
            workers.check_out(session, id)

    app: FastAPI = FastAPIOffline(
        title="fewlabel",
        version=version("fewlabel"),
        description=_DESCRIPTION,
        lifespan=upkeep,
        dependencies=[Depends(authorise, scope="function")],
        redoc_url=None,
        static_url=STATIC,
        swagger_ui_parameters={"defaultModelsExpandDepth": 0, "validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.backend = backend
    problems.install(app)
    app.add_middleware(ExplainTooLarge)
    app.add_middleware(Authenticate, credentials=backend.credentials)
    app.add_middleware(ProblemPages)
    app.add_middleware(GuardResponses)
    app.add_middleware(metrics.TimeRequests, metrics=backend.metrics)

    v1 = APIRouter(
        prefix="/v1",
        dependencies=[BEARER],
        responses=problems.documented(400, 401, 403, 404, 409, 413, 415, 422, 503),
        max_body_size=MAX_SPEC_BYTES,
    )
    about_jobs, about_data = (jobs, results, report, runs), (datasets, members, items, labels, selections, labelling)
    for resource in (*about_jobs, *about_data, predictions, service):
        v1.include_router(resource.router)
    app.include_router(v1)
    for router in (service.root_router, signin.router, home.router):
        app.include_router(router)
    app.mount("/static", StaticFiles(directory=STATIC_FILES))
    return app
