"""The HTTP client behind the commands. It imports its libraries when it is made, so that `--help` is quick."""

import ipaddress
import json
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from cli.terminal import progress_bars, remark
from core.errors import Failure

if TYPE_CHECKING:
    import httpx2

Json = dict[str, Any]

_PATIENCE_SECONDS = 120
_POLL_SECONDS = 1
# A worker that is just starting takes a moment to show itself.
_QUIET_SECONDS = 5
_LARGEST_PAGE = 1000


class Away(Failure):
    """The server is down or restarting."""


class Denied(Failure):
    """The token is missing or wrong, or its owner may not do this."""


_FAILURES = {401: Denied, 403: Denied, 502: Away, 503: Away, 504: Away}


class Client:
    def __init__(self, url: str, token: str | None) -> None:
        import httpx2

        self.url = url.rstrip("/")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            # Given a transport, httpx ignores `http_proxy`. A proxy would see the token, and has its own loopback.
            transport = httpx2.HTTPTransport() if _is_loopback(httpx2.URL(url).host) else None
            timeout = httpx2.Timeout(600, connect=5)
            self._http = httpx2.Client(base_url=url, headers=headers, timeout=timeout, transport=transport)
        except httpx2.InvalidURL as error:
            raise Failure(f"FEWLABEL_URL: {error}") from None

    @classmethod
    def from_settings(cls) -> Self:
        from cli.settings import load_settings

        settings = load_settings()
        return cls(settings.url, settings.find_token())

    def request(self, method: str, path: str, **options: Any) -> "httpx2.Response":
        with self._stream(method, path, **options) as response:
            response.read()
        return response

    def download(self, path: str, file: Path) -> None:
        """Of any size. One that breaks off leaves `file` as it was."""
        with self._stream("GET", path) as response, tempfile.TemporaryFile() as whole:
            whole.writelines(response.iter_bytes())
            whole.seek(0)
            with file.open("wb") as saved:
                shutil.copyfileobj(whole, saved)

    @contextmanager
    def _stream(self, method: str, path: str, **options: Any) -> Iterator["httpx2.Response"]:
        """Raises Failure, with the server's reason, unless the request succeeds."""
        import httpx2

        try:
            with self._http.stream(method, path, **options) as response:
                kind, status = response.headers.get("content-type", ""), response.status_code
                failure = _FAILURES.get(status, Failure)
                if "problem+json" in kind:
                    raise failure(json.loads(response.read())["detail"])
                if not response.is_success or "html" in kind:
                    raise failure(f"The answer of {self.url} ({status}) is not fewlabel's. Check FEWLABEL_URL.")
                yield response
        except httpx2.UnsupportedProtocol:
            raise Failure(f"FEWLABEL_URL: {self.url!r} must start with http:// or https://.") from None
        except httpx2.TransportError as error:
            raise Away(f"No answer from {self.url}. Start `fewlabel serve`, or set FEWLABEL_URL. ({error})") from None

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

    def post(self, path: str, body: Json | None = None, **params: Any) -> Json:
        # Unlike httpx's encoder, this one lets NaN through, and the server then names the field that holds it.
        content, headers = json.dumps(body or {}), {"Content-Type": "application/json"}
        return self.request("POST", path, content=content, headers=headers, params=params).json()

    def post_file(self, path: str, file: Path, fields: Mapping[str, object] | None = None) -> Json:
        with progress_bars() as bars, bars.open(file, "rb", description="Uploading") as content:
            return self.request("POST", path, data=given(fields or {}), files={"file": (file.name, content)}).json()

    def upload(self, file: Path, fields: Mapping[str, object]) -> Json:
        """Send a file, wait for its import, and give the dataset."""
        dataset = self.post_file("/v1/datasets", file, fields)
        return succeeded(self.follow(f"/v1/datasets/{dataset['id']}", "Importing"))

    def follow(self, path: str, activity: str) -> Json:
        """Show a resource's progress until its state is final, and give it. It outlasts a restart of the server."""
        resource, reported = self.get(path), None
        started = heard = time.monotonic()
        with progress_bars() as bars:
            bar = bars.add_task(activity, total=1)
            while True:
                bars.update(bar, completed=resource["progress"], description=f"{activity} ({resource['state']})")
                if resource["state"] not in ("queued", "running"):
                    return resource
                try:
                    resource, heard = self.get(path, wait=_POLL_SECONDS), time.monotonic()
                    delay = self._delay(resource)
                except Away as error:
                    if time.monotonic() - heard > _PATIENCE_SECONDS:
                        raise Away(f"{error} The work is not lost: its id is {resource['id']}.") from None
                    delay = "The server does not answer."
                    time.sleep(_POLL_SECONDS)
                if delay != reported and time.monotonic() - started > _QUIET_SECONDS:
                    remark(f"Waiting: {delay}" if delay else "The wait is over.")
                    reported = delay

    def _delay(self, resource: Json) -> str | None:
        """Why no worker takes this work. A job says so itself when none is able to."""
        if resource.get("waiting") or resource["state"] != "queued":
            return resource.get("waiting")
        workers = list(self.items("/v1/workers"))
        if not workers:
            return "No worker is running."
        if all(worker["busy"] for worker in workers):
            return "Every worker is busy. `fewlabel list workers` shows with what."
        return None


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
    if resource["state"] != "succeeded":
        raise Failure(resource["error"]["message"] if resource["error"] else f"{resource['id']} was cancelled.")
    return resource
