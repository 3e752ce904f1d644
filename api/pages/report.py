"""A job's report."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from sqlalchemy import func, select

from api.dependencies import Owner, Service
from api.pages.details import details, diagnostics, domain_chart, elbow_chart
from api.pages.grid import overview
from api.pages.render import page
from api.routes import jobs
from api.tables.figures import MetricName
from api.tables.pivot import named
from core.plan import Json
from core.specs.base import Text
from store import runs, summaries
from store.tables import CellRow, Run

router = APIRouter(prefix="/jobs", tags=["jobs"])


@router.get("/{id}/report", response_class=HTMLResponse)
def get_report(
    id: str,
    service: Service,
    caller: Owner,
    cell: Annotated[int | None, Query(ge=0, lt=2**31, description="A position in `results.cells`.")] = None,
    cluster: Annotated[int | None, Query(ge=0, description="A cluster to show beside the weakest.")] = None,
    rows: Text | None = None,
    columns: Text | None = None,
    metric: MetricName = "accuracy",
    colour: Literal["mean", "spread"] = "mean",
) -> HTMLResponse:
    """A page with pictures, which updates while the job runs. For a grid it is an overview that links to each cell."""
    with service.database.read() as session:
        job = jobs.show(session, id)
        size = session.scalars(select(func.count()).where(CellRow.job_id == id)).one()
        whole_grid = size > 1 and cell is None
        scope = [Run.job_id == id] + ([] if whole_grid else [Run.cell == (cell or 0)])
        shared: Json = {
            "job": job,
            "size": size,
            "untrained": runs.untrained(session, *scope),
            "errors": runs.errors(session, *scope),
        }
        if whole_grid:
            grid = overview(named(session, summaries.cells(session, id)), rows, columns, metric, colour)
            return page("grid", caller, grid=grid, **shared)
        found = details(session, id, cell or 0)
    # Outside the transaction, as the file may have to be fetched.
    kept = diagnostics(service.storage, found.shown)
    drawing: Json = {"elbow_chart": elbow_chart, "domain_chart": domain_chart}
    return page("cell", caller, details=found, diagnostics=kept, picked=cluster, **drawing, **shared)
