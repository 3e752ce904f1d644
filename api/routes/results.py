"""A job's results, over its seeds and folds."""

import json
from functools import partial
from typing import Annotated

import polars as pl
from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool

from api.dependencies import Service
from api.downloads import Format, csv_file, offers
from api.paging import Page, Paging
from api.polling import Wait, settled
from api.routes import jobs
from core.data.csv_out import csv_bytes
from core.specs.base import Record
from core.specs.results import ClusterMetrics, Spread
from store import summaries
from store.lookup import find
from store.summaries import CellResult
from store.tables import Job, State

router = APIRouter(prefix="/jobs", tags=["jobs"])


class Results(Record):
    state: State
    model: str | None
    """The run whose model to use. Null for a grid, where each cell names its own."""
    cells: list[CellResult]


@router.get("/{id}/results", response_model=Results, responses=offers("text/csv"))
async def get_results(id: str, service: Service, format: Format = "json", wait: Wait = 0) -> Results | Response:
    """One cell per grid point. Partial while the job runs."""
    job = await settled(service.database, partial(jobs.show, id=id), wait)

    def gather() -> Results | Response:
        with service.database.read() as session:
            cells = summaries.results(session, id)
        if format == "csv":
            return csv_file(csv_bytes(_table(cells)), id)
        return Results(state=job.state, model=cells[0].model if len(cells) == 1 else None, cells=cells)

    return await run_in_threadpool(gather)


def _table(cells: list[CellResult]) -> pl.DataFrame:
    rows = []
    for cell in cells:
        row: dict[str, object] = {
            key: value if isinstance(value, str) else json.dumps(value) for key, value in cell.params.items()
        }
        row |= {"n": cell.n, "failed": cell.failed}
        for name, figure in cell:
            if isinstance(figure, Spread):
                row |= {f"{name}_mean": figure.mean, f"{name}_std": figure.std}
        rows.append(row)
    keys = list(dict.fromkeys(key for cell in cells for key in cell.params))
    return pl.DataFrame(rows, infer_schema_length=None).select(*keys, pl.exclude(keys))


@router.get("/{id}/clusters")
def get_job_clusters(
    id: str,
    service: Service,
    paging: Paging,
    cell: Annotated[int, Query(ge=0, lt=2**31, description="A position in `results.cells`.")] = 0,
) -> Page[ClusterMetrics]:
    """Per-cluster metrics of one cell, pooled over folds and averaged over seeds. Weakest first."""
    with service.database.read() as session:
        return paging.by_position(summaries.clusters(session, find(session, Job, id, "job").id, cell))
