"""The commands that run the service."""

import gc
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.display import answer
from core.errors import Failure
from core.wording import format_list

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


def backup(file: Annotated[Path, typer.Argument(help="The zip to write. It must not exist.")]) -> None:
    """Save the database and all stored files. The service may be running."""
    from store import files
    from store.backup import back_up
    from store.database import Database

    with _service() as settings:
        if lacking := back_up(Database(settings.database_url), files.storage(settings), file):
            raise Failure(
                f"{file} was written, but storage lacks {format_list(lacking)}. "
                "If users have just deleted that, back up again. If not, check FEWLABEL_STORAGE_URL."
            )
    answer(f"Saved to {file}.")


def restore(
    file: Annotated[Path, typer.Argument(help="What `fewlabel backup` wrote.")],
    old_access: Annotated[
        bool, typer.Option("--old-access", help="Restore its tokens and shares too, even those revoked since.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Replace all datasets and jobs by those of a backup. Stop the API and the workers first."""
    from store import backup as backups
    from store import files
    from store.database import Database

    if not file.is_file():
        raise Failure(f"There is no file {file}. Nothing was changed.")
    if sys.stdin.isatty() and not yes:
        typer.confirm("All datasets, labels and jobs made since the backup will be lost. Go on?", abort=True)
    with _service() as settings:
        left = backups.restore(Database(settings.database_url), files.storage(settings), file, old_access=old_access)
    answer(f"Restored from {file}. All browsers are signed out.")
    if old_access:
        answer("Its tokens and shares work again, even those revoked since. Check `fewlabel token list`.")
    elif left.tokens or left.shares:
        answer(
            f"Tokens left out: {format_list(left.tokens, 50) or 'none'}. Shares of datasets left out: {left.shares}."
        )
        answer("They may have been revoked since the backup. Make them anew, or restore again with --old-access.")
    if left.lacking:
        raise Failure(f"Neither the backup nor storage has {format_list(left.lacking)}. All else was restored.")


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
    from pydantic import ValidationError
    from sqlalchemy.exc import DatabaseError, OperationalError, ProgrammingError

    from store import logs
    from store.database import outage_cause
    from store.settings import Settings

    logs.configure()
    # Uvicorn raises the signal again once it has stopped; as an exception, it lets the worker hand back its run.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        settings = Settings()
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        raise Failure(f"FEWLABEL_{str(first['loc'][0]).upper()}: {reason}") from None
    try:
        settings.make_home_private()
        yield settings
    except OperationalError as error:
        cause = outage_cause(error, "The database cannot be opened. Check FEWLABEL_DATABASE_URL")
        raise Failure(f"{cause}. ({error.orig})") from None
    except ProgrammingError as error:
        raise Failure(f"The database is not migrated, or not ours to change. ({error.orig})") from None
    except DatabaseError as error:
        cure = "If it is damaged, move it aside and restore a backup"
        raise Failure(f"The database gave an error. {cure}. ({error.orig})") from None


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
        # asyncio sets this only on sockets of its own making. Without it, each answer on a kept connection waits 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        working = embedded_worker(settings, worker_device) if worker_device else nullcontext()
        token = "FEWLABEL_TOKEN" if settings.token else settings.token_file
        address = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        # Logs of a deployed API are often shipped elsewhere, so only `serve` prints a link that signs in.
        link = f"/signin?token={app.state.backend.credentials.ticket()}" if worker_device else "/"
        once = "The link signs one browser in, within 15 minutes. " if worker_device else ""
        print(f"fewlabel is at http://{address}:{port}{link}\n{once}The token is in {token}", flush=True)
        # What is loaded by now lives for ever, and a full collection over it would stall a request.
        gc.freeze()
        # Without the time-out, an open event stream would block shutdown.
        config = uvicorn.Config(app, log_config=None, log_level="warning", timeout_graceful_shutdown=2)
        with listener, working:
            uvicorn.Server(config).run([listener])
