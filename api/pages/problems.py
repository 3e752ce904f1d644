"""Errors as pages, for a browser that was sent to a deleted job or a mistyped address."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.pages.render import page
from api.problems import MEDIA_TYPE, Problem


class ProblemPages:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_problem = False

        async def send_as_page(message: Message) -> None:
            nonlocal is_problem
            if message["type"] == "http.response.start":
                is_problem = Headers(scope=message).get("content-type") == MEDIA_TYPE
            if not is_problem:
                await send(message)
            elif message["type"] == "http.response.body":
                problem = Problem.model_validate_json(message["body"])
                await page("problem", problem.status, problem=problem)(scope, receive, send)

        browsing = scope.get("method") == "GET" and "text/html" in Headers(scope=scope).get("accept", "")
        await self._app(scope, receive, send_as_page if browsing else send)
