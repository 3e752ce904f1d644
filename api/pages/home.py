"""The front page: jobs, selections and datasets."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from sqlalchemy import select

from api.dependencies import Owner, Service
from api.pages.render import page
from api.paging import Paging
from api.routes import datasets as dataset_routes
from api.routes.jobs import list_jobs
from core.specs.base import ID_PATTERN
from core.specs.builtin import BUILTINS
from store import summaries
from store.tables import DatasetRow, Task

router = APIRouter(include_in_schema=False)

_Cursor = Annotated[str | None, Query(pattern=ID_PATTERN)]
_PER_PAGE = 15


@router.get("/")
def get_home(
    service: Service, caller: Owner, jobs: _Cursor = None, selections: _Cursor = None, uploads: _Cursor = None
) -> HTMLResponse:
    job_page = list_jobs(service, Paging(_PER_PAGE, jobs))
    with service.database.read() as session:
        show = partial(dataset_routes.show_all, session)
        uploaded = select(DatasetRow).where(DatasetRow.owner.is_not(None))
        upload_page = Paging(_PER_PAGE, uploads).by_id(session, uploaded, DatasetRow.id, show)
        chosen = select(Task).filter_by(kind="selection")
        selection_page = Paging(_PER_PAGE, selections).by_id(session, chosen, Task.id, list)
        used = {task.dataset_id for task in selection_page.items}
        return page(
            "home",
            caller,
            jobs=job_page,
            accuracies={
                job.id: cell.spread("accuracy").mean
                for job in job_page.items
                if not job.spec["grid"]
                for cell in summaries.cells(session, job.id)
            },
            selections=selection_page,
            uploads=upload_page,
            builtins=[dataset_routes.show(session, id) for id in BUILTINS],
            names={row.id: row.name for row in session.scalars(select(DatasetRow).where(DatasetRow.id.in_(used)))},
            cursors={"jobs": jobs, "selections": selections, "uploads": uploads},
        )
