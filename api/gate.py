"""Authentication. It is middleware so that it runs before any body is read, and no route is open by mistake."""

from fastapi import Request, Response
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.credentials import Credentials
from api.pages import signin
from api.problems import outage, problem
from store.database import Unreachable

STATIC = "/static-offline-docs"
SIGN_IN = "/signin"
_OPEN = {"/healthz", "/readyz", "/docs", "/openapi.json", SIGN_IN}
_OPEN_FOLDERS = (f"{STATIC}/", "/static/")
# In another site's frame, a signed-in page could be clicked by trickery.
_HEADERS = {"X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin"}


def cookie_name(request: Request) -> str:
    """Browsers share cookies between the ports of a host, and each port may be another fewlabel."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"fewlabel{port if port.isdecimal() else ''}"


def from_own_page(request: Request) -> bool:
    """Whether a browser's request was made by our pages or by the user's own hand, and not by another site."""
    headers, reads = request.headers, request.method in ("GET", "HEAD")
    if site := headers.get("sec-fetch-site"):
        followed_link = reads and headers.get("sec-fetch-dest") == "document"
        return site in ("same-origin", "none") or followed_link
    # Over plain HTTP to another host, browsers say only this much.
    if origin := headers.get("origin"):
        return origin.partition("://")[2] == headers.get("host")
    return reads


def refusal(request: Request, cause: str) -> Response:
    if "text/html" in request.headers.get("accept", ""):
        return signin.refusal(cause)
    detail = (
        f"{cause} Send 'Authorization: Bearer TOKEN', with FEWLABEL_TOKEN, the contents of the file 'token' in the "
        "server's state directory, or a token from `fewlabel token create`."
    )
    return problem(401, detail, headers={"WWW-Authenticate": "Bearer"})


async def identify(request: Request, credentials: Credentials) -> tuple[str | None, str]:
    """The caller's name, and what to say if there is none."""
    if authorization := request.headers.get("authorization"):
        scheme, _, token = authorization.partition(" ")
        owner = await credentials.token_holder(token.strip()) if scheme.lower() == "bearer" else None
        return owner, "The token is wrong, or was revoked."
    if (ticket := request.cookies.get(cookie_name(request))) and from_own_page(request):
        return await credentials.ticket_holder(ticket), "The sign-in has expired."
    return None, "The token is missing."


class Gate:
    def __init__(self, app: ASGIApp, credentials: Credentials) -> None:
        self._app, self._credentials = app, credentials

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        guarded = scope["type"] == "http" and scope["path"] not in _OPEN and not scope["path"].startswith(_OPEN_FOLDERS)
        refused = await self._admit(Request(scope)) if guarded else None
        await (refused or self._app)(scope, receive, send_guarded)

    async def _admit(self, request: Request) -> Response | None:
        """Name the caller in the request's state, or give the refusal."""
        try:
            owner, cause = await identify(request, self._credentials)
        except Unreachable as error:
            return outage(request, error)
        request.state.owner = owner
        return None if owner else refusal(request, cause)
