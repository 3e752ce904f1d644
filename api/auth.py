"""Authentication. It is middleware so that it runs before any body is read, and no route is open by mistake."""

import hmac
import secrets
import time
from dataclasses import dataclass, field

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.problems import Unauthenticated, outage, refusal
from store import tokens
from store.access import ADMINISTRATOR
from store.database import Database, Unreachable

STATIC = "/static-offline-docs"
SIGN_IN, SIGN_OUT = "/signin", "/signout"
SIGN_IN_SECONDS, TICKET_SECONDS = 7 * 86_400, 15 * 60
_OPEN = {"/healthz", "/readyz", "/docs", "/openapi.json", SIGN_IN}
_OPEN_FOLDERS = (f"{STATIC}/", "/static/")
# In another site's frame, a signed-in page could be clicked by trickery.
_HEADERS = {"X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin"}
# What a browser has stored, it shows again after the right to see it has ended.
_PRIVATE_HEADERS = _HEADERS | {"Cache-Control": "no-store"}


@dataclass(frozen=True)
class Credentials:
    """Who a token, a browser's cookie or a printed link stands for."""

    database: Database
    admin_token: str = field(repr=False)
    _tickets: dict[str, float] = field(default_factory=dict, repr=False)
    """When each expires. They are kept in memory, so that none outlives the server that printed it."""

    def ticket(self) -> str:
        """For a link that signs the administrator in, once."""
        self._tickets[self._digest(ticket := secrets.token_urlsafe(32))] = time.time() + TICKET_SECONDS
        return ticket

    async def token_holder(self, token: str) -> str | None:
        if self._is_admin_token(token):
            return ADMINISTRATOR

        def look_up() -> str | None:
            with self.database.read() as session:
                return tokens.holder(session, token)

        return await run_in_threadpool(look_up) if token else None

    def cookie_holder(self, cookie: str) -> str | None:
        with self.database.read() as session:
            return tokens.signed_in(session, self._digest(cookie))

    def sign_in(self, secret: str, *, by_link: bool) -> str | None:
        """A new cookie for a ticket or a token. A link takes no token, which would work again and again."""
        is_ticket = self._tickets.pop(self._digest(secret), 0) > time.time()
        if by_link and not is_ticket:
            return None
        is_admin = is_ticket or self._is_admin_token(secret)
        with self.database.write() as session:
            if not (name := ADMINISTRATOR if is_admin else tokens.holder(session, secret)):
                return None
            tokens.sign_in(session, name, self._digest(cookie := secrets.token_urlsafe(32)), SIGN_IN_SECONDS)
        return cookie

    def sign_out(self, cookie: str, everywhere_as: str | None = None) -> None:
        """End this cookie's sign-in, and all those of the name `everywhere_as`."""
        with self.database.write() as session:
            tokens.sign_out(session, self._digest(cookie), everywhere_as)

    def _is_admin_token(self, token: str) -> bool:
        return hmac.compare_digest(token.encode(), self.admin_token.encode())

    def _digest(self, secret: str) -> str:
        # Keyed, so that a new administrator's token ends every sign-in.
        return hmac.new(self.admin_token.encode(), secret.encode(), "sha256").hexdigest()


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


def is_open(path: str) -> bool:
    return path in _OPEN or path.startswith(_OPEN_FOLDERS)


async def identify(request: Request, credentials: Credentials) -> str:
    """The caller's name."""
    name, cause = None, "The token is missing."
    if authorization := request.headers.get("authorization"):
        scheme, _, token = authorization.partition(" ")
        name = await credentials.token_holder(token.strip()) if scheme.lower() == "bearer" else None
        cause = "The token is wrong, or was revoked."
    elif (cookie := request.cookies.get(cookie_name(request))) and from_own_page(request):
        name, cause = await run_in_threadpool(credentials.cookie_holder, cookie), "The sign-in has ended."
    if not name:
        raise Unauthenticated(cause)
    return name


class Authenticate:
    def __init__(self, app: ASGIApp, credentials: Credentials) -> None:
        self._app, self._credentials = app, credentials

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, app = Request(scope), self._app
        request.state.owner = ""
        if not is_open(scope["path"]):
            try:
                request.state.owner = await identify(request, self._credentials)
            except Unauthenticated as error:
                app = refusal(request, error)
            except Unreachable as error:
                app = outage(request, error)
        return await app(scope, receive, send)


class GuardResponses:
    """Sets the headers that every response needs, over any that its handler set."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS if scope["path"].startswith(_OPEN_FOLDERS) else _PRIVATE_HEADERS)
                # Chromium keeps even a `no-store` document in memory for Back, unless it is sandboxed. Our pages
                # cannot be, so live.js empties them when they are left.
                if not headers.get("content-type", "").startswith("text/html"):
                    headers["Content-Security-Policy"] = "sandbox allow-downloads"
            await send(message)

        await self._app(scope, receive, send_guarded)
