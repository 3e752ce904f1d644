"""Errors as pages, for a browser that is not signed in, or was sent to a deleted job or a mistyped address."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.pages.render import page
from api.problems import MEDIA_TYPE, Problem, browsing


class ProblemPages:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        status = None

        async def send_as_page(message: Message) -> None:
            nonlocal status
            starts = message["type"] == "http.response.start"
            is_problem = starts and Headers(scope=message).get("content-type") == MEDIA_TYPE
            if is_problem and (scope["method"] == "GET" or message["status"] == 401):
                status = message["status"]
            if not status:
                await send(message)
            elif not starts:
                detail = Problem.model_validate_json(message["body"]).detail
                if status == 401:
                    response = page("signin", None, status, detail=detail)
                    response.headers["WWW-Authenticate"] = "Bearer"
                else:
                    response = page("problem", scope["state"]["owner"], status, detail=detail, missing=status == 404)
                await response(scope, receive, send)

        await self._app(scope, receive, send_as_page if browsing(scope) else send)
