"""A service's whole state as one zip: the database as an SQLite file, whichever kind it was, and the stored files."""

import filecmp
import lzma
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from sqlalchemy import JSON, DateTime, MetaData, Table, delete, event, insert, select, update
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from core.data.folder import Folder
from core.errors import Failure
from core.wording import format_list
from store import files, workers
from store.bucket import Bucket
from store.database import Database, Timestamp
from store.migrate import migrate, revision_of, upgrade
from store.tables import OPEN, Base, DatasetRow, LabelVersion, Member, SignIn, Task, Token, Worker

_DATABASE, _STORAGE = "fewlabel.db", "storage"
_DAMAGE = (BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, RuntimeError, DatabaseError)


@dataclass(frozen=True)
class Restored:
    tokens: list[str]
    """Those of the backup that were left out, like `shares`, since they may have been revoked after it was made."""
    shares: int
    lacking: list[str]
    """Files that the rows name, and that neither the backup nor storage has."""


def back_up(database: Database, storage: Folder, target: Path) -> list[str]:
    """Write a backup that only its owner can read, while the service runs. Gives the files that storage lacked.

    The database is read first. Files exist before a row names them, so storage then holds all that the rows need.
    """
    if target.exists() or not target.parent.is_dir():
        raise Failure(f"{target} exists already, or its folder does not. Choose another name.")
    if database.file and not database.file.exists():
        raise Failure(f"There is no database at {database.file}. Check FEWLABEL_HOME and FEWLABEL_DATABASE_URL.")
    with TemporaryDirectory(dir=target.parent, prefix=".fewlabel-") as scratch:
        needed = _snapshot(database, Path(scratch, _DATABASE))
        with Folder(Path(scratch)).writing("backup") as draft:
            draft.touch(0o600)
            with ZipFile(draft, "w", strict_timestamps=False) as archive:
                archive.write(Path(scratch, _DATABASE), _DATABASE, ZIP_DEFLATED)
                needed.difference_update(_archive_files(storage, archive))
        Path(scratch, "backup").replace(target)
    return sorted(needed)


def _snapshot(database: Database, path: Path) -> set[str]:
    """Copy the rows of one moment, and give the files that they name. An old database is not migrated for it."""
    with database.read() as live, _scratch_database(path) as copy, copy.write() as saved:
        if not (revision := revision_of(live)):
            raise Failure("The database holds nothing of fewlabel's. Check FEWLABEL_HOME and FEWLABEL_DATABASE_URL.")
        upgrade(saved, revision)
        _copy_rows(_tables_in(saved), live, saved)
        return _needed_files(saved)


def _needed_files(session: Session) -> set[str]:
    """Labels, models, and uploads that are still to be imported. It reads only columns that every revision has."""
    labels = select(DatasetRow.folder, LabelVersion.file).join(LabelVersion).where(DatasetRow.owner.is_not(None))
    tasks = select(Task.job_id, Task.dataset_id, Task.id, Task.attempt)
    runs = session.execute(tasks.filter_by(kind="run", state="succeeded"))
    needed = {f"{files.of_attempt(Task(**run._asdict()))}/{files.MODEL}" for run in runs}
    imports = session.execute(tasks.where(Task.id == Task.dataset_id, Task.state.in_(OPEN)))
    needed |= {f"{files.of_task(Task(**task._asdict()))}/{files.UPLOAD}" for task in imports}
    return needed | {f"{folder}/{file}" for folder, file in session.execute(labels)}


def _archive_files(storage: Folder, archive: ZipFile) -> Iterator[str]:
    """Yields the name of each file that it adds. Checkpoints come and go, and a run can do without."""
    for top in files.USERS_FOLDERS:
        for name in [f"{top}/{file.name}" for file in (storage / top).files() if not file.scratch]:
            if f"/{files.CHECKPOINTS}/" not in name:
                try:
                    with _fetched(storage, name) as path:
                        archive.write(path, f"{_STORAGE}/{name}")
                except FileNotFoundError:
                    continue  # Deleted since it was listed.
                yield name


def restore(database: Database, storage: Folder, source: Path, *, old_access: bool = False) -> Restored:
    """Put a backup in place of the live state. Nothing changes until all of it has been read and found sound.

    Tokens and shares stay as the live database has them, unless `old_access` asks for the backup's.
    """
    with TemporaryDirectory() as scratch, _scratch_database(Path(scratch, _DATABASE)) as copy:
        try:
            names = _check(source, copy, Path(scratch))
        except _DAMAGE as error:
            cause = str(error).partition("\n")[0]
            raise Failure(f"{source} is damaged, or not a backup of fewlabel ({cause}). Nothing was changed.") from None
        migrate(database)
        with database.read() as live:
            if workers.service_is_up(live):
                raise Failure("The service is running, or stopped seconds ago. Stop the API and all workers first.")
        # The files first, and the rows in one transaction: a restore that is cut short leaves the old state whole.
        _restore_files(source, names, storage)
        with copy.read() as saved, database.write() as live:
            lacking = sorted(name for name in _needed_files(saved).difference(names) if not storage.path(name).exists())
            return Restored(*_restore_rows(saved, live, old_access), lacking)


def _check(source: Path, copy: Database, scratch: Path) -> list[str]:
    """Unpack the database into `copy`, migrated. Gives the names of the stored files."""
    with ZipFile(source) as archive:
        if _DATABASE not in archive.namelist():
            raise ValueError("it holds no database")
        # A backup that was unpacked and zipped again also lists its folders.
        names = [each.filename for each in archive.infolist() if not each.is_dir() and each.filename != _DATABASE]
        ours = tuple(f"{_STORAGE}/{top}/" for top in files.USERS_FOLDERS)
        if others := [name for name in names if not name.startswith(ours) or ".." in name.split("/")]:
            raise ValueError(f"it also holds {format_list(others)}")
        if damaged := archive.testzip():
            raise ValueError(f"{format_list([damaged])} has changed")
        archive.extract(_DATABASE, scratch)
    with copy.read() as saved:
        if not revision_of(saved) or saved.connection().exec_driver_sql("PRAGMA quick_check").scalar() != "ok":
            raise ValueError("its database is empty or corrupt")
    migrate(copy)
    return [str(PurePosixPath(name).relative_to(_STORAGE)) for name in names]


def _restore_files(source: Path, names: Iterable[str], storage: Folder) -> None:
    if isinstance(storage, Bucket):
        storage.copies.delete()  # They say nothing of what the bucket holds now.
    with ZipFile(source) as archive:
        for name in names:
            with _fetched(storage, name) as live, storage.writing(name) as draft:
                with archive.open(f"{_STORAGE}/{name}") as saved, draft.open("wb") as written:
                    shutil.copyfileobj(saved, written)
                # The first writer of a name wins, so a damaged file has to go first.
                if live.exists() and not filecmp.cmp(live, draft, shallow=False):
                    storage.remove(name)


def _restore_rows(saved: Session, live: Session, old_access: bool) -> tuple[list[str], int]:
    tokens, shares = select(Token.name, Token.digest), select(Member.dataset_id, Member.name, Member.role)
    valid_tokens, valid_shares = ({*(saved if old_access else live).execute(query)} for query in (tokens, shares))
    apart = {each.__tablename__ for each in (Member, SignIn, Worker, *(() if old_access else (Token,)))}
    for table in reversed(Base.metadata.sorted_tables):
        if old_access or table.name != Token.__tablename__:
            live.execute(delete(table))
    _copy_rows([table for table in Base.metadata.sorted_tables if table.name not in apart], saved, live)
    datasets = set(live.scalars(select(DatasetRow.id)))
    live.add_all(Member(**share._asdict()) for share in valid_shares if share.dataset_id in datasets)
    live.execute(update(Task).filter_by(state="running").values(state="queued", worker=None, lease_until=None))
    live.execute(update(Task).where(Task.checkpoint.is_not(None)).values(checkpoint=None, progress=0))
    left_out = sorted(token.name for token in {*saved.execute(tokens)} - valid_tokens)
    return left_out, len({*saved.execute(shares)} - valid_shares)


def _copy_rows(tables: Iterable[Table], source: Session, target: Session) -> None:
    for table in tables:
        for rows in source.execute(select(table).execution_options(yield_per=1000)).mappings().partitions():
            target.execute(insert(table), [dict(row) for row in rows])


def _tables_in(session: Session) -> list[Table]:
    """As they are at the database's revision, parents first, with types that read alike on both databases."""
    schema = MetaData()

    @event.listens_for(schema, "column_reflect")
    def as_ours(inspector: Any, table: Table, column: dict[str, Any]) -> None:
        for reflected, ours in (JSON, JSON(none_as_null=True)), (DateTime, Timestamp()):
            column["type"] = ours if isinstance(column["type"], reflected) else column["type"]

    schema.reflect(session.connection(), only=lambda name, _: name != "alembic_version")
    return schema.sorted_tables


@contextmanager
def _scratch_database(path: Path) -> Iterator[Database]:
    """Closing it folds SQLite's log into the file."""
    database = Database(f"sqlite:///{quote(str(path))}")
    try:
        yield database
    finally:
        database.engine.dispose()


@contextmanager
def _fetched(storage: Folder, name: str) -> Iterator[Path]:
    """A file of S3 leaves no copy behind, or this machine would need room for the whole bucket."""
    had_copy = (storage.root / name).exists()
    yield storage.path(name)
    if isinstance(storage, Bucket) and not had_copy:
        storage.copies.remove(name)
