"""The commands that run the service."""

import gc
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from core.errors import Failure

if TYPE_CHECKING:
    from store.database import Database
    from store.settings import Settings

Host = Annotated[str, typer.Option(help="Address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="Port to listen on.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]


def serve(host: Host = "127.0.0.1", port: Port = 8000, device: Device = "auto") -> None:
    """Run the API and a worker together. By default on SQLite and local files."""
    _listen(host, port, worker_device=device)


def api(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Run the API alone, for workers elsewhere."""
    _listen(host, port, worker_device=None)


def worker(
    device: Device = "auto",
    training: Annotated[bool, typer.Option(help="Without it, take only imports, selections and predictions.")] = True,
    check: Annotated[bool, typer.Option("--check", help="Only check that a worker on this host is well.")] = False,
) -> None:
    """Run a worker. Start one per GPU."""
    with _service() as settings:
        if check:
            from store import workers
            from store.database import Database

            with Database(settings.database_url).read() as session:
                workers.require_well(session)
        else:
            from worker.app import run_worker

            run_worker(settings, device, trains=training)


def migrate() -> None:
    """Bring the database up to date. `serve` and `api` do this when they start."""
    with _database():
        print("The database is up to date.")


token = typer.Typer(help="Make and revoke named tokens, on a machine that reaches the database.", no_args_is_help=True)


@token.command("create")
def create_token(name: str) -> None:
    """Print a new token. NAME owns the jobs and datasets that it makes."""
    from store import tokens

    with _database() as database, database.write() as session:
        secret = tokens.create(session, name)
    print(secret)


@token.command("list")
def list_tokens() -> None:
    """Print each name, and when its token was made."""
    from store import tokens

    with _database() as database, database.read() as session:
        for each in tokens.listed(session):
            print(f"{each.name}\t{each.created_at:%Y-%m-%d %H:%M} UTC")


@token.command("revoke")
def revoke_token(name: str) -> None:
    """End a token and its browser sign-ins. The name keeps its jobs and datasets."""
    from store import tokens

    with _database() as database, database.write() as session:
        tokens.revoke(session, name)


@contextmanager
def _database() -> Iterator["Database"]:
    """Migrated."""
    from store import migrate as migration
    from store.database import Database

    with _service() as settings:
        migration.migrate(database := Database(settings.database_url))
        yield database


@contextmanager
def _service() -> Iterator["Settings"]:
    from sqlalchemy.exc import OperationalError, ProgrammingError

    from cli.settings import load_settings
    from store import logs

    logs.configure()
    # Uvicorn raises the signal again once it has stopped; as an exception, it lets the worker hand back its run.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        (settings := load_settings()).make_home_private()
        yield settings
    except OperationalError as error:
        raise Failure(f"The database cannot be opened. Check FEWLABEL_DATABASE_URL. ({error.orig})") from None
    except ProgrammingError as error:
        raise Failure(f"The database is not migrated, or not ours to change. ({error.orig})") from None


def _listen(host: str, port: int, *, worker_device: str | None) -> None:
    import socket

    import uvicorn

    from api.app import create_app
    from worker.app import embedded_worker

    with _service() as settings:
        app = create_app(settings)
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            raise Failure(f"Cannot listen on {host}:{port}; try another --host or --port. ({error})") from None
        working = embedded_worker(settings, worker_device) if worker_device else nullcontext()
        token = "FEWLABEL_TOKEN" if settings.token else settings.token_file
        address = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        # Logs of a deployed API are often shipped elsewhere, so only `serve` prints a link that signs in.
        link = f"/signin?token={app.state.backend.credentials.ticket()}" if worker_device else "/"
        print(f"fewlabel is at http://{address}:{port}{link}\nThe token is in {token}", flush=True)
        # What is loaded by now lives for ever, and a full collection over it would stall a request.
        gc.freeze()
        # Without the time-out, an open event stream would block shutdown.
        config = uvicorn.Config(app, log_config=None, log_level="warning", timeout_graceful_shutdown=2)
        with listener, working:
            uvicorn.Server(config).run([listener])
