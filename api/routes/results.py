"""A job's results, over its seeds and folds."""

from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool

from api.dependencies import Service
from api.downloads import csv_file, offers
from api.paging import Page, Paging
from api.polling import Wait
from api.routes import jobs
from api.tables import formats
from api.tables.figures import MetricName
from api.tables.latex import latex
from api.tables.pivot import named, pivot
from core.errors import BadSpec
from core.specs.base import Record, Text
from core.specs.results import ClusterMetrics
from store import summaries
from store.lookup import find
from store.summaries import CellResult
from store.tables import Job, State

router = APIRouter(prefix="/jobs", tags=["jobs"])

_MEDIA_TYPES = {"markdown": "text/markdown", "latex": "text/x-tex"}


class Results(Record):
    state: State
    model: str | None
    """The run whose model to use. Null for a grid, where each cell names its own."""
    cells: list[CellResult]


_Keys = Annotated[Text, Query(description="Grid keys, separated by commas, that pivot a table.")]


@router.get("/{id}/results", response_model=Results, responses=offers("text/csv", *_MEDIA_TYPES.values()))
async def get_results(
    id: str,
    service: Service,
    format: Literal["json", "csv", "markdown", "latex"] = "json",
    rows: _Keys = "",
    columns: _Keys = "",
    metric: Annotated[MetricName, Query(description="The figure in a table's cells.")] = "accuracy",
    wait: Wait = 0,
) -> Results | Response:
    """One cell per grid point. Partial while the job runs.

    With `format=latex&rows=divergence&columns=prior`, a table for a paper: mean, standard deviation and n.
    """
    if format == "json" and (rows or columns):
        raise BadSpec("format", "`rows` and `columns` pivot a table; ask for 'csv', 'markdown' or 'latex'")
    job = await service.watcher.settled(partial(jobs.show, id=id), wait)

    def gather() -> Results | Response:
        with service.database.read() as session:
            find(session, Job, id, "job")  # It may have been deleted since the wait.
            if format == "json":
                cells = summaries.results(session, id)
                return Results(state=job.state, model=cells[0].model if len(cells) == 1 else None, cells=cells)
            grid = summaries.cells(session, id)
            readable = named(session, grid)
        if format == "csv":
            table = formats.csv(pivot(grid, rows, columns), metric) if rows or columns else formats.flat_csv(grid)
            return csv_file(table, id)
        write = formats.markdown if format == "markdown" else latex
        return Response(write(pivot(readable, rows, columns), metric, job.name), media_type=_MEDIA_TYPES[format])

    return await run_in_threadpool(gather)


@router.get("/{id}/clusters")
def get_job_clusters(
    id: str,
    service: Service,
    paging: Paging,
    cell: Annotated[int, Query(ge=0, lt=2**31, description="A position in `results.cells`.")] = 0,
) -> Page[ClusterMetrics]:
    """Per-cluster metrics of one cell, pooled over folds and averaged over seeds. Weakest first."""
    with service.database.read() as session:
        found = summaries.cell(session, find(session, Job, id, "job").id, cell)
        return paging.by_position(summaries.clusters(session, found))
