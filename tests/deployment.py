"""fewlabel's own processes, started as a user starts them, and a client for them."""

import csv
import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import httpx2

from store import tokens
from store.database import Database
from tests.servers import children, eventually, free_port, listening, send

FEWLABEL = str(Path(sys.executable).with_name("fewlabel"))


class Api(httpx2.Client):
    def ok(self, method, path, **options):
        response = self.request(method, path, **options)
        assert response.is_success, response.text
        return response.json() if "json" in response.headers.get("content-type", "") and response.content else response

    def read(self, path, **params):
        return self.ok("GET", path, params=params)

    def rows(self, path, **params):
        return list(csv.DictReader(io.StringIO(self.read(path, **params).content.decode("utf-8-sig"))))

    def finish(self, path, state="succeeded"):
        resource = eventually(lambda: (view := self.read(path, wait=10))["state"] not in ("queued", "running") and view)
        assert resource["state"] == state, resource["error"]
        return resource

    def create(self, kind, state="succeeded", **options):
        return self.finish(f"/v1/{kind}/{self.ok('POST', f'/v1/{kind}', **options)['id']}", state)

    def upload(self, filename, content, state="succeeded", **fields):
        return self.create("datasets", state, files={"file": (filename, content)}, data=fields)

    def train(self, **spec):
        """The job's id and its results."""
        job = self.create("jobs", json=spec)["id"]
        return job, self.read(f"/v1/jobs/{job}/results")


class Deployment:
    def __init__(self, directory, **settings):
        self.home, self._directory, self._processes = directory / "home", directory, []
        variables = {f"FEWLABEL_{name.upper()}": str(value) for name, value in ({"home": self.home} | settings).items()}
        self.environment = os.environ | variables
        # A working directory with packages of the same names must not shadow ours.
        for name in ("api", "core", "worker"):
            (directory / name).mkdir(exist_ok=True)
            (directory / name / "__init__.py").write_text("raise SystemExit('shadowed')")

    def start(self, *arguments, **variables):
        process = subprocess.Popen([FEWLABEL, *arguments], env=self.environment | variables, cwd=self._directory)
        self._processes.append(process)
        return process

    def listen(self, command):
        port = free_port()
        process = self.start(command, "--port", str(port))
        return self.client(process, port)

    def client(self, process, port):
        eventually(lambda: listening(port) or process.poll() is not None)
        token = self.environment.get("FEWLABEL_TOKEN") or (self.home / "token").read_text().strip()
        self.environment["FEWLABEL_URL"] = url = f"http://127.0.0.1:{port}"
        api = Api(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=90)
        api.deployment, api.process = self, process
        return api

    def command(self, *arguments, **options):
        command = [FEWLABEL, *map(str, arguments)]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=120, **options)

    def colleague(self, name):
        """The headers of a new token, on the default database."""
        with Database(f"sqlite:///{self.home}/fewlabel.db").write() as session:
            return {"Authorization": f"Bearer {tokens.create(session, name)}"}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            if process.poll() is None:
                send([*children(process.pid), process.pid], signal.SIGKILL)
            process.wait()
