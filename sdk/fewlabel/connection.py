"""Finding the server, and speaking HTTP to it."""

import ipaddress
import json
import os
import re
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from fewlabel.errors import Conflict, Denied, FewlabelError, Invalid, NotFound, Unreachable, WorkFailed
from fewlabel.terminal import progress_bars, remark

if TYPE_CHECKING:
    import httpx2

Json = dict[str, Any]
Show = Literal["all", "progress", "nothing"]

DEFAULT_URL = "http://127.0.0.1:8000"
DEFAULT_HOME = Path("~/.fewlabel")
TOKEN_PATTERN = r"^[!-~]+$"

_PATIENCE_SECONDS = 120
_POLL_SECONDS = 1
# A worker that is just starting takes a moment to show itself.
_QUIET_SECONDS = 5
_LARGEST_PAGE = 1000
_ERRORS: dict[int, type[FewlabelError]] = {
    **dict.fromkeys((400, 413, 415, 422), Invalid),
    **dict.fromkeys((401, 403), Denied),
    **dict.fromkeys((502, 503, 504), Unreachable),
    404: NotFound,
    409: Conflict,
}


def stored_token(home: Path) -> str | None:
    """The administrator's token, which a server's first start writes into its state directory."""
    file = home.expanduser() / "token"
    return (file.read_text().strip() or None) if file.exists() else None


def is_id(text: str) -> bool:
    """An id becomes part of an address, so an empty text or a path must not pass for one."""
    return bool(re.fullmatch(r"[\w-]+", text, re.ASCII))


class Connection:
    """Any route of the HTTP API, with the server's refusals raised as errors."""

    def __init__(self, url: str | None = None, token: str | None = None, show: Show = "progress") -> None:
        import httpx2

        self.url, self.show = (url or os.getenv("FEWLABEL_URL") or DEFAULT_URL).rstrip("/"), show
        token = token or os.getenv("FEWLABEL_TOKEN") or stored_token(Path(os.getenv("FEWLABEL_HOME") or DEFAULT_HOME))
        if token and not re.fullmatch(TOKEN_PATTERN, token):
            raise Invalid("FEWLABEL_TOKEN: a token has only ASCII letters, digits and signs, and no space.")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            # Given a transport, httpx ignores `http_proxy`. A proxy would see the token, and has its own loopback.
            transport = httpx2.HTTPTransport() if _is_loopback(httpx2.URL(self.url).host) else None
            timeout = httpx2.Timeout(600, connect=5)
            self._http = httpx2.Client(base_url=self.url, headers=headers, timeout=timeout, transport=transport)
        except httpx2.InvalidURL as error:
            raise Invalid(f"FEWLABEL_URL: {error}") from None

    def close(self) -> None:
        self._http.close()

    def request(self, method: str, path: str, **options: Any) -> "httpx2.Response":
        with self._stream(method, path, **options) as response:
            response.read()
        return response

    def download(self, path: str, file: Path, **params: Any) -> None:
        """Of any size. One that breaks off leaves `file` as it was."""
        with self._stream("GET", path, params=params) as response, tempfile.TemporaryFile() as whole:
            whole.writelines(response.iter_bytes())
            whole.seek(0)
            with file.open("wb") as saved:
                shutil.copyfileobj(whole, saved)

    @contextmanager
    def _stream(self, method: str, path: str, **options: Any) -> Iterator["httpx2.Response"]:
        import httpx2

        try:
            with self._http.stream(method, path, **options) as response:
                kind, status = response.headers.get("content-type", ""), response.status_code
                failure = _ERRORS.get(status, FewlabelError)
                if "problem+json" in kind:
                    raise failure(json.loads(response.read())["detail"])
                if not response.is_success or "html" in kind:
                    raise failure(f"The answer of {self.url} ({status}) is not fewlabel's. Check FEWLABEL_URL.")
                yield response
        except httpx2.UnsupportedProtocol:
            raise Invalid(f"FEWLABEL_URL: {self.url!r} must start with http:// or https://.") from None
        except httpx2.TransportError as error:
            cure = "Start `fewlabel serve`, or set FEWLABEL_URL."
            raise Unreachable(f"No answer from {self.url}. {cure} ({error})") from None

    def read(self, path: str, **params: Any) -> bytes:
        return self.request("GET", path, params=given(params)).content

    def get(self, path: str, **params: Any) -> Json:
        return json.loads(self.read(path, **params))

    def items(self, path: str, most: int | None = None, **params: Any) -> Iterator[Json]:
        """The first `most` items of a list, or all of them, over as many pages as that takes."""
        cursor = None
        while most != 0:
            page = self.get(path, limit=min(most or _LARGEST_PAGE, _LARGEST_PAGE), cursor=cursor, **params)
            yield from page["items"]
            if (cursor := page["next"]) is None:
                return
            most = most and most - len(page["items"])

    def post(self, path: str, body: Mapping[str, object] | None = None, **params: Any) -> Json:
        # Unlike httpx's encoder, this one lets NaN through, and the server then names the field that holds it.
        content, headers = json.dumps(body or {}, default=_as_json), {"Content-Type": "application/json"}
        return self.request("POST", path, content=content, headers=headers, params=params).json()

    def post_file(self, path: str, file: Path, fields: Mapping[str, object]) -> Json:
        with progress_bars(self.show != "nothing") as bars, bars.open(file, "rb", description="Uploading") as content:
            return self.request("POST", path, data=given(fields), files={"file": (file.name, content)}).json()

    def follow(self, path: str, activity: str) -> Json:
        """Show a resource's progress until its state is final, and give it. It outlasts a restart of the server."""
        resource, reported, tenths = self.get(path), None, 0
        started = heard = time.monotonic()
        with progress_bars(self.show != "nothing") as bars:
            bar = bars.add_task(activity, total=1)
            while True:
                bars.update(bar, completed=resource["progress"], description=f"{activity} ({resource['state']})")
                # A notebook or a log has no bar.
                if bars.disable and self.show == "all" and tenths < (tenths := int(10 * resource["progress"])):
                    remark(f"{activity} ({resource['state']}): {resource['progress']:.0%}")
                if resource["state"] not in ("queued", "running"):
                    return resource
                try:
                    resource, heard = self.get(path, wait=_POLL_SECONDS), time.monotonic()
                    delay = self._delay(resource)
                except Unreachable as error:
                    if time.monotonic() - heard > _PATIENCE_SECONDS:
                        raise Unreachable(f"{error} The work is not lost: its id is {resource['id']}.") from None
                    delay = "The server does not answer."
                    time.sleep(_POLL_SECONDS)
                if delay != reported and self.show != "nothing" and time.monotonic() - started > _QUIET_SECONDS:
                    remark(f"Waiting: {delay}" if delay else "The wait is over.")
                    reported = delay

    def _delay(self, resource: Json) -> str | None:
        """Why no worker takes this work. It says so itself when none is able to."""
        if resource.get("waiting") or resource["state"] != "queued":
            return resource.get("waiting")
        workers = list(self.items("/v1/workers"))
        if not workers:
            return "No worker is running."
        if all(worker["busy"] for worker in workers):
            return "Every worker is busy. `fewlabel list workers` shows with what."
        return None


def _as_json(value: Any) -> object:
    """What a spec may hold beside JSON: NumPy's numbers and arrays, a range, and anything that has an id."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    if isinstance(id := getattr(value, "id", None), str):
        return id
    raise Invalid(f"A spec cannot hold a {type(value).__name__}. Give numbers, text, lists, dicts or an upload.")


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST)[0][4][0])
    except (OSError, ValueError):
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def given(fields: Mapping[str, object]) -> Json:
    """Without the options that were left out, so that the server's defaults apply."""
    return {name: value for name, value in fields.items() if value is not None}


def succeeded(resource: Json) -> Json:
    if resource["state"] == "succeeded":
        return resource
    if error := resource["error"]:
        raise WorkFailed(error["message"], resource["id"], error["code"])
    raise WorkFailed(f"{resource['id']} was cancelled.", resource["id"])
