"""Private Postgres, Redis and S3 servers."""

import itertools
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import pytest

_QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def program(name):
    """Skips the test where the program is missing, except in CI."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    if not (found := str(debian[-1]) if debian else shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(check, seconds=90):
    """The first true value of `check`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(0.05)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def children(pid):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, parent = stat.read_text().rpartition(")")[2].split()[:2]
            found += [int(stat.parent.name)] if int(parent) == pid and state != "Z" else []
    return found


def send(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


class Server:
    """A program on a port of its own, which a test may kill and start again."""

    def __init__(self, command, port, **options):
        self.port, self._command, self._options, self._process = port, command, options, None

    def answers(self):
        return listening(self.port)

    def start(self):
        def up():
            # Postgres refuses to start while a process of its last life lingers.
            if self._process is None or self._process.poll() is not None:
                self._process = subprocess.Popen(self._command, **_QUIET, **self._options)
            return self.answers()

        eventually(up)

    def kill(self):
        send([*children(self._process.pid), self._process.pid], signal.SIGKILL)
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


class Postgres(Server):
    def __init__(self, data, user):
        self._initdb, port = Path(program("initdb")), free_port()
        self.url, self._numbers = f"postgresql://postgres@127.0.0.1:{port}", itertools.count()
        create = [self._initdb, "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run(create, check=True, user=user, cwd=data, **_QUIET)
        command = [self._initdb.with_name("postgres"), "-D", data, "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        super().__init__(command, port, user=user, cwd=data)

    def answers(self):
        return subprocess.run([self._initdb.with_name("pg_isready"), "-q", "-d", self.url]).returncode == 0

    def execute(self, statement):
        import psycopg

        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self):
        self.execute(f"CREATE DATABASE test{(number := next(self._numbers))}")
        return f"{self.url}/test{number}"

    def __exit__(self, *_):
        # In good order, so that it frees its shared memory.
        self._process.send_signal(signal.SIGINT)
        self._process.wait()


@contextmanager
def postgres():
    # Postgres refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as data:
        if user:
            shutil.chown(data, user)
        with Postgres(data, user) as server:
            yield server


class Redis(Server):
    def __init__(self, directory, *options, port_option="--port"):
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}/0"
        command = [program("redis-server"), "--bind", "127.0.0.1", port_option, str(port), "--save", "", *options]
        super().__init__(command, port, cwd=directory)


class Minio(Server):
    """An S3 server with one bucket, `lab`. `variables` are what a client needs."""

    def __init__(self, directory):
        port, user, password = free_port(), "tester", secrets.token_hex(8)
        (directory / "minio" / "lab").mkdir(parents=True)
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": user,
            "AWS_SECRET_ACCESS_KEY": password,
        }
        own = {"ROOT_USER": user, "ROOT_PASSWORD": password, "BROWSER": "off", "UPDATE": "off"}
        environment = {f"MINIO_{name}": value for name, value in own.items()} | {"HOME": str(directory)}
        command = [program("minio"), "server", "--address", f"127.0.0.1:{port}", directory / "minio"]
        super().__init__(command, port, env=environment | {"PATH": os.environ["PATH"]})

    def answers(self):
        ready = f"{self.variables['AWS_ENDPOINT_URL']}/minio/health/cluster"
        return super().answers() and httpx2.get(ready).is_success
