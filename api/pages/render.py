"""From a template to a response."""

import json
from functools import partial
from pathlib import Path
from urllib.parse import quote

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from api.tables.figures import in_percent, setbacks, title
from api.tables.pivot import NOT_SET, as_text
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
    return f"{100 * value:.1f}" if in_percent(metric) else f"{value:.3f}"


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
_templates.globals |= {"NOT_SET": NOT_SET, "OPEN": OPEN, "SHADES": SHADES}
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
