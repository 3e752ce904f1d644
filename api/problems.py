"""Errors as RFC 9457 problem documents."""

import json
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from core.data.limits import GIB, MAX_UPLOAD_BYTES
from core.errors import BadSpec, Failure
from core.plan import faults
from store.access import Forbidden
from store.database import Unreachable, outage_cause
from store.lookup import Conflict, NotFound

MEDIA_TYPE = "application/problem+json"
MAX_SPEC_BYTES, MAX_LABELS_BYTES = 2**20, GIB // 4
_MOST_FAULTS = 10
_STATUS: dict[type[Failure], int] = {NotFound: 404, Conflict: 409, Forbidden: 403}
_DETAILS = {
    400: "The body could not be read. Send well-formed JSON, or a well-formed form for an upload.",
    404: "There is no such route. /docs lists them all.",
    405: "This route does not take that method. The Allow header lists those it does.",
}


class Unauthenticated(Exception):
    """The message says what is wrong with the token or the sign-in."""


class Fault(BaseModel):
    field: str
    message: str


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    """The cause and the cure."""
    errors: list[Fault] = []


def problem(
    status: int, detail: str, errors: Sequence[Fault] = (), headers: Mapping[str, str] | None = None
) -> Response:
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=list(errors))
    # ASCII only: a message may quote a lone surrogate, which UTF-8 cannot encode.
    return Response(json.dumps(body.model_dump()), status, headers, MEDIA_TYPE)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}


def _invalid(found: Sequence[BadSpec]) -> Response:
    found = found[:_MOST_FAULTS]
    errors = [Fault(field=each.field, message=each.reason) for each in found]
    return problem(422, "; ".join(map(str, found)), errors)


def refusal(request: Request, error: Exception) -> Response:
    cure = (
        " Send 'Authorization: Bearer TOKEN', with FEWLABEL_TOKEN, the contents of the file 'token' in the "
        "server's state directory, or a token from `fewlabel token create`."
    )
    # A browser gets the sign-in form, which is its cure.
    return problem(401, str(error) + ("" if browsing(request.scope) else cure), headers={"WWW-Authenticate": "Bearer"})


def browsing(scope: Scope) -> bool:
    return scope["type"] == "http" and "text/html" in Headers(scope=scope).get("accept", "")


def outage(request: Request, error: Exception) -> Response:
    structlog.get_logger().error("request failed", path=request.url.path, error=repr(error))
    what = outage_cause(error)
    if isinstance(error, OSError):
        what = f"Storage failed ({error.strerror or 'the server log has the cause'})"
    return problem(503, f"{what}. Try again shortly.", headers={"Retry-After": "5"})


def install(app: FastAPI) -> None:
    describe = app.openapi

    def describe_with_problems() -> dict[str, Any]:
        # FastAPI would list a response `model` under application/json, which errors never are.
        document, schema = describe(), Problem.model_json_schema(ref_template="#/components/schemas/{model}")
        document["components"]["schemas"] |= schema.pop("$defs") | {"Problem": schema}
        return document

    app.openapi = describe_with_problems  # type: ignore[method-assign]

    @app.exception_handler(RequestValidationError)
    async def invalid_request(request: Request, error: RequestValidationError) -> Response:
        if isinstance(error.body, bytes):
            return problem(415, "The body must be JSON. Send the header 'Content-Type: application/json'.")
        return _invalid(faults(error.errors()[:1000]))

    @app.exception_handler(Failure)
    async def refused(request: Request, error: Failure) -> Response:
        return _invalid([error]) if isinstance(error, BadSpec) else problem(_STATUS.get(type(error), 422), str(error))

    @app.exception_handler(HTTPException)
    async def http_error(request: Request, error: HTTPException) -> Response:
        # FastAPI blames the client for whatever goes wrong while it reads a body, even a full temporary directory.
        if isinstance(error.__cause__, OSError):
            return outage(request, error.__cause__)
        return problem(error.status_code, _DETAILS.get(error.status_code, error.detail), headers=error.headers)

    @app.exception_handler(ClientDisconnect)
    async def hung_up(request: Request, error: ClientDisconnect) -> Response:
        return problem(400, _DETAILS[400])

    app.add_exception_handler(Unauthenticated, refusal)
    for cause in (*Unreachable, OSError):
        app.add_exception_handler(cause, outage)

    @app.exception_handler(Exception)
    async def fault(request: Request, error: Exception) -> Response:
        return problem(500, "A fault in fewlabel. The server's log has more.")


class ExplainTooLarge:
    """Starlette enforces the limits, and answers in plain text. This makes that a problem document."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        replaced = False

        async def explain(message: Message) -> None:
            nonlocal replaced
            if message["type"] == "http.response.start" and message["status"] == 413:
                replaced = True
                detail = (
                    f"The body is too large. The limits are {MAX_UPLOAD_BYTES // GIB} GiB for an upload, "
                    f"{MAX_LABELS_BYTES // 2**20} MiB for labels and {MAX_SPEC_BYTES // 2**20} MiB for a spec."
                )
                await problem(413, detail)(scope, receive, send)
            elif not replaced:
                await send(message)

        await self._app(scope, receive, explain)
