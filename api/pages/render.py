"""From a template, or an error, to a page."""

import json
from functools import partial
from pathlib import Path
from urllib.parse import quote

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.problems import MEDIA_TYPE, Problem, browsing
from api.tables.figures import setbacks, title
from api.tables.pivot import NOT_SET, as_text
from core.specs.results import METRICS
from core.wording import counted
from store.tables import OPEN

STATIC_FILES = Path(__file__).with_name("static")
SHADES = 8
"""The stylesheet has `shade-0` to `shade-8`."""

# Should some text ever escape its escaping, it still cannot run, load or restyle anything.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {"Content-Security-Policy": _POLICY}


def _percent(share: float | None, digits: int = 1) -> str:
    return "n/a" if share is None else f"{share:.{digits}%}"


def _figure(value: float, metric: str) -> str:
    """In the unit that the metric's title gives."""
    return f"{100 * value:.1f}" if METRICS[metric].percent else f"{value:.3f}"


def _number(value: float) -> str:
    """A count, or a mean of counts."""
    return f"{value:,.1f}".removesuffix(".0")


def _shade(share: float) -> str:
    return f"shade-{round(SHADES * share)}"


def _image_url(item: str, dataset: str) -> str:
    return f"/v1/datasets/{dataset}/items/{quote(item, safe='')}/image"


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"METRICS": METRICS, "NOT_SET": NOT_SET, "OPEN": OPEN, "SHADES": SHADES}
_templates.filters |= {
    "as_text": as_text,
    "counted": counted,
    "figure": _figure,
    "image_url": _image_url,
    "metric_title": title,
    "number": _number,
    "percent": _percent,
    "pretty": partial(json.dumps, indent=2, ensure_ascii=False),
    "setbacks": setbacks,
    "shade": _shade,
}


def page(template: str, caller: str | None, status: int = 200, **context: object) -> HTMLResponse:
    """`caller` is who is signed in."""
    return HTMLResponse(_templates.get_template(f"{template}.html").render(context, signed_in=caller), status, _HEADERS)


class ProblemPages:
    """For a browser that is not signed in, or was sent to a deleted job or a mistyped address."""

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
