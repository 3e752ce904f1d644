"""Responses that are files. Their names come from ids, never from users' text."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

from fastapi import Query, Response
from fastapi.responses import StreamingResponse

from api.dependencies import Backend
from core.data.dataset import Dataset
from core.data.prediction_table import predictions_csv
from core.data.predictions import Predictions
from store import datasets, files
from store.lookup import finished_task
from store.tables import TaskKind

Format = Annotated[Literal["json", "csv"], Query()]


def offers(*media_types: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {media_type: {} for media_type in media_types}}}


def csv_file(content: bytes | Iterator[bytes], name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    if isinstance(content, bytes):
        return Response(content, media_type="text/csv", headers=headers)
    return StreamingResponse(content, media_type="text/csv", headers=headers)


def predictions_file(
    service: Backend,
    id: str,
    kind: TaskKind,
    table: Callable[[Dataset, Predictions], Iterator[bytes]] = predictions_csv,
    suffix: str = "",
) -> Response:
    """A CSV made from what a run or a prediction stored about each item."""
    with service.database.read() as session:
        task = finished_task(session, id, kind)
        pinned = datasets.pin_predicted(session, task)
    storage = service.storage
    predictions = Predictions.load((storage / files.of_attempt(task)).path(files.PREDICTIONS))
    return csv_file(table(pinned.open(storage), predictions), task.id + suffix)
