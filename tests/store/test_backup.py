import io
import stat
import zipfile

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import delete, select
from typer.testing import CliRunner

from api.app import create_app
from cli.main import app
from core.errors import Failure
from core.methods.registry import parse_spec
from store import datasets, files, jobs, queue, tokens, workers
from store.backup import Restored, back_up, restore
from store.database import Database
from store.migrate import migrate, revision_of, upgrade
from store.settings import Settings
from store.tables import Base, Job, Member, SignIn, Task
from tests.api.team import check_in
from tests.servers import eventually


class State:
    def __init__(self, home, **urls):
        settings = Settings(home=home, **urls)
        self.database, self.storage = Database(settings.database_url), files.storage(settings)
        self.both = self.database, self.storage

    def do(self, step, *arguments):
        with self.database.write() as session:
            return step(session, *arguments)

    def all(self, query):
        return self.do(lambda session: session.execute(query).all())

    def contents(self):
        rows = {table.name: sorted(self.all(select(table)), key=str) for table in Base.metadata.sorted_tables}
        return rows, {file.name: self.storage.path(file.name).read_bytes() for file in self.storage.files()}

    def fill(self):
        """A finished run, an upload that is shared with Bob, and two tokens."""
        migrate(self.database)
        jobs.submit(self.database, parse_spec({"dataset": "digits", "name": "naïve"}), "ann")
        (task,) = self.do(queue.claim, "worker", 60)
        self.storage.write(model := f"{files.of_attempt(task)}/model.zip", b"weights")
        self.do(queue.succeed, task, ["a note"])
        id = datasets.upload(*self.both, io.BytesIO(b"a,b"), datasets.Upload(filename="a", options={}), "a", "ann")
        self.do(lambda session: session.add(Member(dataset_id=id, name="bob", role="reader")))
        self.upload = f"datasets/{id}/{id}/upload"
        self.model, self.tokens = model, [self.do(tokens.create, name) for name in ("ann", "bob")]
        return self

    def holders(self, secrets):
        return [self.do(tokens.holder, secret) for secret in secrets]


@pytest.fixture
def live(tmp_path):
    return State(tmp_path / "live").fill()


@pytest.fixture
def saved(live, tmp_path):
    assert back_up(*live.both, tmp_path / "saved.zip") == []
    return tmp_path / "saved.zip"


def test_a_backup_is_private_and_moves_every_row_and_file_to_postgres_and_s3_and_back(
    live, saved, tmp_path, postgres, minio
):
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    large = State(tmp_path / "large", database_url=postgres.new_database(), storage_url=f"s3://lab/{tmp_path.name}")
    restore(*large.both, saved, old_access=True)
    (odd := tmp_path / "50%20 of?").mkdir()
    assert back_up(*large.both, odd / "again.zip") == []
    assert not list(large.storage.copies.files())
    restore(*(small := State(tmp_path / "small")).both, odd / "again.zip", old_access=True)
    assert live.contents() == large.contents() == small.contents()


def test_a_restore_undoes_deletes_and_damage_but_not_revocations(live, tmp_path):
    live.do(tokens.sign_in, "ann", "cookie", 60)
    back_up(*live.both, saved := tmp_path / "saved.zip")
    live.do(tokens.revoke, "bob")
    for table in (Member, SignIn, Job):
        live.do(lambda session, table=table: session.execute(delete(table)))
    live.storage.path(live.model).write_bytes(b"damaged")
    newer = live.do(tokens.create, "cat")

    assert restore(*live.both, saved) == Restored(["bob"], 1, [])
    assert live.holders([*live.tokens, newer]) == ["ann", None, "cat"]
    assert (live.all(select(Member)), live.all(select(SignIn)), len(live.all(select(Job)))) == ([], [], 1)
    assert live.storage.path(live.model).read_bytes() == b"weights"


def test_shares_that_still_stand_are_kept_and_a_new_machine_trusts_no_old_token(live, saved, tmp_path):
    assert (restore(*live.both, saved), len(live.all(select(Member)))) == (Restored([], 0, []), 1)
    assert restore(*(new := State(tmp_path / "new")).both, saved) == Restored(["ann", "bob"], 1, [])
    assert new.holders(live.tokens) == [None, None]


def test_a_run_in_progress_starts_again_and_a_running_service_is_not_replaced(live, tmp_path):
    (task,) = live.do(queue.claim, "worker", 60)
    live.do(queue.renew, task, 60, 0.5, "checkpoint")
    live.do(check_in, "worker")
    back_up(*live.both, saved := tmp_path / "saved.zip")
    with pytest.raises(Failure, match="Stop the API"):
        restore(*live.both, saved)
    restore(*(new := State(tmp_path / "new")).both, saved)
    assert new.all(select(Task.state, Task.losses, Task.checkpoint).filter_by(id=task.id)) == [("queued", 0, None)]


def test_an_api_that_runs_alone_is_not_replaced_either_and_counts_as_no_worker(live, saved, tmp_path):
    with TestClient(create_app(Settings(home=tmp_path / "live"))):
        eventually(lambda: live.do(workers.service_is_up))
        assert live.do(workers.alive) == []
        with pytest.raises(Failure, match="Stop the API"):
            restore(*live.both, saved)
    assert restore(*live.both, saved) == Restored([], 0, [])


def zipped(saved, changes):
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(content := io.BytesIO(), "w") as new:
        for name, data in ({name: old.read(name) for name in old.namelist()} | changes).items():
            if data is not None:
                new.writestr(name, data)
    return content.getvalue()


def test_a_restore_names_the_files_that_stay_missing_and_takes_a_zip_that_lists_folders(live, saved, tmp_path):
    saved.write_bytes(zipped(saved, {f"storage/{live.model}": None, "storage/": b"", "storage/jobs/": b""}))
    assert restore(*live.both, saved).lacking == []
    assert restore(*State(tmp_path / "new").both, saved).lacking == [live.model]


def test_a_bad_or_missing_backup_changes_nothing(live, saved, tmp_path):
    live.do(lambda session: session.execute(delete(Job)))
    before, whole = live.contents(), saved.read_bytes()
    changes = [{"fewlabel.db": each} for each in (None, b"", b"text" * 999)] + [{"storage/jobs/../../out": b""}]
    for content in (b"", whole[:-99], whole.replace(b"weights", b"wrights"), *(zipped(saved, c) for c in changes)):
        (bad := tmp_path / "bad.zip").write_bytes(content)
        with pytest.raises(Failure, match="Nothing was changed"):
            restore(*live.both, bad)
    missing = CliRunner().invoke(app, ["restore", "absent.zip"], env={"FEWLABEL_HOME": str(tmp_path / "live")})
    assert "Nothing was changed" in str(missing.exception)
    assert live.contents() == before


def test_a_backup_replaces_no_file_and_notices_a_wrong_database_or_storage(live, saved, tmp_path):
    with pytest.raises(Failure, match="exists already"):
        back_up(*live.both, saved)
    with pytest.raises(Failure, match="no database"):
        back_up(*(empty := State(tmp_path / "empty")).both, tmp_path / "other.zip")
    assert back_up(live.database, empty.storage, tmp_path / "other.zip") == [live.upload, live.model]


def test_a_backup_before_an_upgrade_leaves_the_database_as_it_is(tmp_path):
    (old := State(tmp_path / "old")).do(upgrade, "0001")
    back_up(*old.both, saved := tmp_path / "saved.zip")
    restore(*(new := State(tmp_path / "new")).both, saved)
    assert old.do(revision_of) == "0001" < new.do(revision_of)
