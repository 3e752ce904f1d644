"""Signing a browser in and out, for the pages and for Swagger's "Try it out"."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from api.auth import SIGN_IN, SIGN_IN_SECONDS, SIGN_OUT, cookie_name, from_own_page
from api.dependencies import Owner, Service
from api.pages.render import page
from api.problems import Unauthenticated

router = APIRouter(include_in_schema=False, max_body_size=4096)


def _came_from(request: Request) -> str:
    """The page of ours that showed the form, such as a report that a colleague linked to; else the front page."""
    home, page = str(request.base_url), request.headers.get("referer", "")
    own = (home + SIGN_IN[1:], home + SIGN_OUT[1:])
    return page if page.startswith(home) and not page.startswith(own) else "/"


@router.get(SIGN_IN)
def follow_link(request: Request, service: Service, token: str | None = None) -> Response:
    """`token` is the ticket in the link that the server prints. A HEAD, as from a link checker, does not use it up."""
    if token is None or request.method == "HEAD":
        return page("signin", None, detail="")
    return send_form(request, service, token)


@router.post(SIGN_IN)
def send_form(request: Request, service: Service, token: Annotated[str, Form()] = "") -> Response:
    by_link = request.method == "GET"
    if not (from_own_page(request) and (cookie := service.credentials.sign_in(token.strip(), by_link=by_link))):
        raise Unauthenticated("The token is wrong, or the link has been used or has expired.")
    if replaced := request.cookies.get(cookie_name(request)):
        service.credentials.sign_out(replaced)
    response, secure = RedirectResponse(_came_from(request), 303), request.url.scheme == "https"
    response.set_cookie(cookie_name(request), cookie, SIGN_IN_SECONDS, secure=secure, httponly=True, samesite="lax")
    return response


@router.post(SIGN_OUT)
def sign_out(request: Request, service: Service, caller: Owner, everywhere: bool = False) -> Response:
    """With `everywhere`, every browser that is signed in under the caller's name."""
    service.credentials.sign_out(request.cookies.get(cookie_name(request), ""), caller if everywhere else None)
    response = RedirectResponse(SIGN_IN, 303)
    response.delete_cookie(cookie_name(request))
    return response
