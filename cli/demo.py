"""A first job, on a throw-away service."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time

from cli.client import Client
from cli.jobs import follow_job
from cli.terminal import answer
from core.errors import Failure

_SPEC = {"dataset": "digits", "method": "m2", "labels": {"policy": "stratified", "budget": 50}}


def demo() -> None:
    """Start a throw-away service and train M2 on bundled digits with 50 labels."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    token = secrets.token_urlsafe()
    client = Client(f"http://127.0.0.1:{port}", token)
    # The user's own settings could point at a real database.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("FEWLABEL_")}
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "cli", "serve", "--port", str(port)],
            env=environment | {"FEWLABEL_HOME": home, "FEWLABEL_TOKEN": token},
            stdout=log,
            stderr=log,
        )
        try:
            answer("M2 on 1,797 handwritten digits, with 5 labels per class.")
            while True:
                try:
                    client.get("/readyz")
                    break
                except Failure:
                    if server.poll() is not None:
                        log.seek(0)
                        raise Failure(f"The service did not start.\n{log.read()}") from None
                    time.sleep(0.1)
            follow_job(client, client.post("/v1/jobs", _SPEC)["id"])
        finally:
            server.terminate()
            server.wait()
