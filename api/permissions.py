"""Authorisation: the check that every route and page passes through, before its handler.

A route under `/v1/KIND/{id}` needs the right to read that thing for a GET, and its owner for anything else. Lists and
the ids in a body are filtered where they are looked up, by `paging` and `store.lookup`. Any other route is the
administrator's alone, until it is named here.
"""

from collections.abc import AsyncIterator, Callable
from functools import partial

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from sqlalchemy.orm import Session

from api import auth
from api.dependencies import Backend, Service
from store import access
from store.access import ADMINISTRATOR, Forbidden, Right
from store.lookup import Conflict, find, find_task
from store.tables import DatasetRow, Job, Task

_KINDS: dict[str, Callable[[Session, str], DatasetRow | Job | Task]] = {
    "/v1/datasets": lambda session, id: find(session, DatasetRow, id, "dataset"),
    "/v1/jobs": lambda session, id: find(session, Job, id, "job"),
    "/v1/runs": partial(find_task, kind="run"),
    "/v1/selections": partial(find_task, kind="selection"),
    "/v1/predictions": partial(find_task, kind="prediction"),
}
_FOR_ANY_TOKEN = {*_KINDS, "/", "/metrics", auth.SIGN_OUT, "/v1/catalog", "/v1/workers"}
_RIGHT_BY_HANDLER: dict[str, Right] = {"post_labels": "labeller", "get_traceback": "owner"}


async def authorise(request: Request, service: Service) -> AsyncIterator[None]:
    await _check(request, service)
    yield
    if request.method == "GET" and "wait" in request.query_params:
        await check_again(request, service)


async def check_again(request: Request, service: Backend) -> None:
    """Before a late answer: the token may have been revoked since the request came, or the sharing ended."""
    if not auth.is_open(request.scope["path"]):
        await auth.identify(request, service.credentials)
        await _check(request, service)


async def _check(request: Request, service: Backend) -> None:
    path = request.scope["path"]
    if auth.is_open(path) or path in _FOR_ANY_TOKEN:
        return
    caller, id = request.state.owner, request.path_params.get("id")
    usual: Right = "reader" if request.method in ("GET", "HEAD") else "owner"
    right = _RIGHT_BY_HANDLER.get(request.scope["route"].name, usual)
    look_up = _KINDS.get("/".join(path.split("/")[:3])) if id else None
    if caller == ADMINISTRATOR and (right == "reader" or not look_up):
        return
    if not (id and look_up):
        raise Forbidden("Only the administrator can use this route.")

    def check() -> None:
        with service.database.read() as session:
            row = look_up(session, id)
            if row.owner is None and right != "reader":
                raise Conflict(f"'{id}' is built in and cannot be changed. Upload a copy to change that instead.")
            access.require(session, row, caller, right)

    await run_in_threadpool(check)
