"""A first job, on a throw-away service."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

from cli.arguments import connect
from cli.display import answer
from cli.jobs import follow_job
from core.errors import Failure
from fewlabel import Client, FewlabelError

_SPEC = {"dataset": "digits", "method": "m2", "labels": {"policy": "stratified", "budget": 50}}


def demo() -> None:
    """Start a throw-away service and train M2 on bundled digits with 50 labels."""
    answer("M2 on 1,797 handwritten digits, with 5 labels per class.")
    with throwaway_service() as client:
        follow_job(client.run(_SPEC, wait=False))


@contextmanager
def throwaway_service() -> Iterator[Client]:
    """A `fewlabel serve` that is ready for requests, and leaves nothing behind."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    token = secrets.token_urlsafe()
    client = connect(f"http://127.0.0.1:{port}", token)
    # The user's own settings could point at a real database. Only their downloaded datasets are of use.
    settings = {name for name in os.environ if name.startswith("FEWLABEL_")} - {"FEWLABEL_DATASETS"}
    environment = {name: value for name, value in os.environ.items() if name not in settings}
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "cli", "serve", "--port", str(port)],
            env=environment | {"FEWLABEL_HOME": home, "FEWLABEL_TOKEN": token},
            stdout=log,
            stderr=log,
        )
        try:
            while not _is_ready(client):
                if server.poll() is not None:
                    log.seek(0)
                    raise Failure(f"The service did not start.\n{log.read()}")
                time.sleep(0.1)
            yield client
        finally:
            server.terminate()
            server.wait()


def _is_ready(client: Client) -> bool:
    try:
        client.http.get("/readyz")
    except FewlabelError:
        return False
    return True
