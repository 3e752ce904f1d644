"""Signing a browser in, for the pages and for Swagger's "Try it out"."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from api.credentials import TICKET_SECONDS
from api.dependencies import Service
from api.gate import SIGN_IN, cookie_name, from_own_page, refusal

router = APIRouter(include_in_schema=False, max_body_size=4096)


def _came_from(request: Request) -> str:
    """The page of ours that showed the form, such as a report that a colleague linked to; else the front page."""
    home, page = str(request.base_url), request.headers.get("referer", "")
    return page if page.startswith(home) and not page.startswith(home + SIGN_IN[1:]) else "/"


@router.get(SIGN_IN)
async def follow_link(request: Request, service: Service, token: str = "") -> Response:
    """`token` is a token, or the ticket in the link that the server prints."""
    credentials, ticket = service.credentials, token.strip() or None
    if ticket and not await credentials.ticket_holder(ticket):
        name = await credentials.token_holder(ticket)
        ticket = name and await run_in_threadpool(credentials.ticket, name)
    if not ticket or not from_own_page(request):
        return refusal(request, "The token is wrong, or the link has expired.")
    response = RedirectResponse(_came_from(request), 303, {"Cache-Control": "no-store"})
    secure = request.url.scheme == "https"
    response.set_cookie(cookie_name(request), ticket, TICKET_SECONDS, secure=secure, httponly=True, samesite="lax")
    return response


@router.post(SIGN_IN)
async def send_form(request: Request, service: Service, token: Annotated[str, Form()] = "") -> Response:
    return await follow_link(request, service, token)
