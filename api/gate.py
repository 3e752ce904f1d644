"""Authentication. It is middleware so that it runs before any body is read, and no route is open by mistake."""

import secrets

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from api.problems import problem

ADMINISTRATOR = "admin"
STATIC = "/static-offline-docs"
_OPEN = {"/", "/healthz", "/readyz", "/docs", "/openapi.json"}


class Gate:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] not in _OPEN and not scope["path"].startswith(f"{STATIC}/"):
            scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secrets.compare_digest(token.strip().encode(), self._token):
                detail = (
                    f"The token is {'wrong' if token else 'missing'}. Send 'Authorization: Bearer TOKEN', with "
                    "FEWLABEL_TOKEN or the contents of the file 'token' in the server's state directory."
                )
                await problem(401, detail, headers={"WWW-Authenticate": "Bearer"})(scope, receive, send)
                return
            scope.setdefault("state", {})["owner"] = ADMINISTRATOR
        await self._app(scope, receive, send)
