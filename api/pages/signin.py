"""What a browser sees before it is signed in."""

from fastapi import Response

from api.pages.render import page


def refusal(detail: str) -> Response:
    response = page("signin", 401, detail=detail)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response
