"""The HTTP client behind the commands."""

import time
from pathlib import Path
from typing import Any, Self

import httpx2
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from cli.settings import load_settings
from core.errors import Failure

Json = dict[str, Any]

_PATIENCE_SECONDS = 120


class Away(Failure):
    """The server is down or restarting."""


def _progress() -> Progress:
    columns = (TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    return Progress(*columns, console=Console(stderr=True))


class Client:
    def __init__(self, url: str, token: str | None) -> None:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._url = url
        self._http = httpx2.Client(base_url=url, headers=headers, timeout=httpx2.Timeout(600, connect=5))

    @classmethod
    def from_settings(cls) -> Self:
        settings = load_settings()
        return cls(settings.url, settings.find_token())

    def request(self, method: str, path: str, **options: Any) -> httpx2.Response:
        try:
            response = self._http.request(method, path, **options)
        except httpx2.TransportError as error:
            raise Away(f"No answer from {self._url}. Start `fewlabel serve`, or set FEWLABEL_URL. ({error})") from None
        if not response.is_success:
            is_problem = "problem+json" in response.headers.get("content-type", "")
            detail = response.json()["detail"] if is_problem else f"{self._url} answered {response.status_code}."
            raise (Away if response.status_code in (502, 503) else Failure)(detail)
        return response

    def get(self, path: str, **params: Any) -> Json:
        return self.request("GET", path, params=params).json()

    def upload(self, file: Path, fields: Json) -> Json:
        """Send a file, wait for its import, and give the dataset."""
        with _progress() as progress, progress.open(file, "rb", description="Uploading") as content:
            data = {name: value for name, value in fields.items() if value}
            dataset = self.request("POST", "/v1/datasets", data=data, files={"file": (file.name, content)}).json()
        return succeeded(self.follow(f"/v1/datasets/{dataset['id']}", "Importing"))

    def follow(self, path: str, label: str) -> Json:
        """Show a resource's progress until its state is final, and give it."""
        with _progress() as progress:
            bar, heard = progress.add_task(label, total=1), time.monotonic()
            while True:
                try:
                    resource = self.get(path)
                    state = resource["state"]
                    if state == "queued" and not self.get("/v1/workers")["items"]:
                        state = "waiting for a worker to start"
                except Away as error:
                    if time.monotonic() - heard > _PATIENCE_SECONDS:
                        raise Failure(f"{error} The work is not lost: it is at {path}.") from None
                    progress.update(bar, description=f"{label} (waiting for the server)")
                    time.sleep(1)
                    continue
                heard = time.monotonic()
                progress.update(bar, completed=resource["progress"], description=f"{label} ({state})")
                if resource["state"] not in ("queued", "running"):
                    return resource
                time.sleep(0.25)


def succeeded(resource: Json) -> Json:
    if resource["state"] != "succeeded":
        raise Failure(resource["error"]["message"] if resource["error"] else f"{resource['id']} was cancelled.")
    return resource
