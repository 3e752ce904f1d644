"""A directory and an S3 bucket keep the same promises, and cleaning takes only what nothing needs."""

import io
import os
import threading
import time
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from sqlalchemy import update

from core.data.folder import Folder, scratch_name
from core.methods.registry import parse_spec
from core.specs.dataset import ImportOptions
from store import bucket, datasets, files, janitor, jobs, queue
from store.database import Database
from store.migrate import migrate
from store.settings import Settings
from store.tables import Tombstone


def machine(tmp_path, name, url):
    return files.storage(Settings(home=tmp_path / name, storage_url=url))


@pytest.fixture
def s3_url(minio, tmp_path):
    return f"s3://lab/{tmp_path.name}"


@pytest.fixture(params=["directory", "s3"])
def machines(request, tmp_path):
    url = request.getfixturevalue("s3_url") if request.param == "s3" else str(tmp_path / "shared")
    return machine(tmp_path, "one", url), machine(tmp_path, "two", url)


@pytest.fixture
def database(tmp_path):
    migrate(database := Database(f"sqlite:///{tmp_path}/db"))
    return database


def names(folder):
    return sorted(file.name for file in folder.files())


def do(database, step, *arguments):
    with database.write() as session:
        return step(session, *arguments)


@contextmanager
def mock_s3(handler, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "tester")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "any")
        yield
        server.shutdown()


def running(database):
    jobs.submit(database, parse_spec({"dataset": "digits"}), "ann")
    return do(database, queue.claim, "worker", 60)[0]


@pytest.mark.parametrize("largest_conditional", [0, 100])
def test_the_first_writer_wins_on_every_machine(machines, largest_conditional, monkeypatch):
    monkeypatch.setattr(bucket, "_LARGEST_CONDITIONAL_BYTES", largest_conditional)
    one, two = machines
    assert not (two / "a").path("b").exists()
    (one / "a").write("b", b"first")
    two.write("a/b", b"second")
    assert one.path("a/b").read_bytes() == (two / "a").path("b").read_bytes() == b"first"


def test_a_failed_write_leaves_nothing_and_a_delete_spares_neighbours(machines):
    one, two = machines
    with pytest.raises(KeyError), one.writing("half") as path:
        path.write_bytes(b"half")
        raise KeyError
    for name in ("run/1/a", "run/1/b/c", "run/10/a"):
        one.write(name, b"")
    (two / "run/1").delete()
    (two / "nothing").delete()
    assert (names(one), names(one / "run")) == (["run/10/a"], ["10/a"])


def test_a_bucket_that_is_missing_or_refuses_us_is_a_storage_fault(minio, tmp_path, monkeypatch):
    with pytest.raises(OSError, match="s3://absent does not exist"):
        files.probe(machine(tmp_path, "one", "s3://absent"))
    with pytest.raises(OSError, match="s3://absent does not exist"):
        machine(tmp_path, "one", "s3://absent").path("file")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(OSError, match="403"):
        machine(tmp_path, "one", "s3://lab/refused").path("file")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "127.0.0.1:9")
    with pytest.raises(ValueError, match="must start with http"):
        machine(tmp_path, "one", "s3://lab")


def test_a_large_upload_may_take_longer_than_a_download_may_stall(tmp_path, monkeypatch):
    class SlowLink(BaseHTTPRequestHandler):
        def do_PUT(self):
            time.sleep(0.2)
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b'HTTP/1.1 200 OK\r\nETag: "1"\r\nContent-Length: 0\r\n\r\n')

    with mock_s3(SlowLink, monkeypatch):
        monkeypatch.setattr(bucket, "_SILENCE", "50ms")
        (storage := machine(tmp_path, "one", "s3://slow")).write("model", bytes(5_000_000))
    assert names(storage.copies) == ["model"]


@pytest.mark.parametrize("conflicts", [1, 2])
def test_a_conflict_in_s3_is_not_taken_for_a_stored_file(tmp_path, monkeypatch, conflicts):
    stored, answers = [], [409] * conflicts + [200]

    class Busy(BaseHTTPRequestHandler):
        def answer(self, status):
            self.wfile.write(b'HTTP/1.0 %d -\r\nETag: "1"\r\nContent-Length: 0\r\n\r\n' % status)

        def do_GET(self):
            self.answer(404)

        def do_PUT(self):
            body, status = self.rfile.read(int(self.headers["Content-Length"])), answers.pop(0)
            stored.extend([body] * (status == 200))
            self.answer(status)

    monkeypatch.setattr(bucket, "_CONFLICT_PAUSES", (0, 0))
    with mock_s3(Busy, monkeypatch), pytest.raises(OSError, match="conflicts") if conflicts == 2 else nullcontext():
        machine(tmp_path, "one", f"s3://busy{conflicts}").write("model", b"weights")
    assert stored == [b"weights"] * (conflicts == 1)


def test_a_lost_import_keeps_its_upload_for_a_retry_and_a_refused_one_does_not(database, tmp_path):
    storage, upload = machine(tmp_path, "one", str(tmp_path / "s")), datasets.Upload(filename="a", options={})
    id = datasets.upload(database, storage, io.BytesIO(b"a"), upload, "a", "ann")
    for code, kept in [("lost", True), ("bad_data", False)]:
        (task,) = do(database, queue.claim, "worker", 60)
        assert not do(database, queue.retry_import, id)
        do(database, queue.fail, task, code, "why")
        janitor.clean(database, storage)
        assert (bool(names(storage)), do(database, queue.retry_import, id)) == (kept, kept)


def test_cleaning_keeps_what_rows_point_to_and_what_they_have_never_heard_of(machines, database, monkeypatch):
    storage, _ = machines
    task = running(database)
    do(database, queue.hand_back, task)
    (task,) = do(database, queue.claim, "worker", 60)
    folder, strangers = storage / files.of_task(task), ["datasets/ds_other/ds_other/1/a", "jobs/job_other/r/1/a", "x"]
    for name in ("1/model", "2/model", "checkpoints/old", "checkpoints/new"):
        folder.write(name, b"")
    for name in strangers:
        storage.write(name, b"")

    def cleaned():
        janitor.clean(database, storage)
        return names(folder)

    assert cleaned() == ["2/model", "checkpoints/new", "checkpoints/old"]
    do(database, queue.renew, task, 60, 0.5, f"{files.of_task(task)}/checkpoints/new")
    do(database, queue.cancel, task.job_id)
    assert cleaned() == ["checkpoints/new"]
    monkeypatch.setattr(janitor, "CHECKPOINT_LIFE", timedelta(seconds=-1))
    assert (cleaned(), names(storage)) == ([], strangers)


def test_cleaning_takes_our_own_old_scratch_files_and_nobody_elses(machines, database, monkeypatch):
    storage, _ = machines
    monkeypatch.setattr(janitor, "_SCRATCH_SECONDS", -60)
    others = [".env", "jobs/thesis/.git/HEAD", f"scans/{scratch_name('a')}"]
    for name in (*others, f"datasets/iris/cache/{scratch_name('hog.npy')}"):
        storage.write(name, b"")
    janitor.clean(database, storage)
    assert names(storage) == others


def test_cleaning_finishes_a_delete_and_an_upload_that_a_crash_cut_short(machines, database, monkeypatch):
    storage, _ = machines
    task, upload = running(database), datasets.Upload(filename="a.csv", options=ImportOptions())
    (storage / files.of_attempt(task)).write("model", b"")
    jobs.remove(database, storage / "elsewhere", task.job_id)
    whole = datasets.upload(database, storage, io.BytesIO(b"a"), upload, "a", "ann")
    monkeypatch.setattr(datasets, "DatasetRow", None)
    with pytest.raises(TypeError):
        datasets.upload(database, storage, io.BytesIO(b"a"), upload, "a", "ann")

    janitor.clean(database, storage)
    assert [name.partition("/")[0] for name in names(storage)] == ["datasets"] * 2
    do(database, lambda session: session.execute(update(Tombstone).values(due_at=task.created_at)))
    janitor.clean(database, storage)
    assert names(storage) == [f"datasets/{whole}/{whole}/upload"]


def test_the_files_of_a_deleted_prediction_go_and_its_datasets_stay(machines, database):
    storage, other = machines
    for name in ("datasets/a/pred_1/1/late", "datasets/a/pred_2/1/kept"):
        storage.write(name, b"")
        other.path(name)
    do(database, janitor.mark_deleted, "datasets/a/pred_1")
    janitor.clean(database, storage)
    janitor.trim_copies(database, other, 1e9)
    assert names(storage) == names(Folder(other.root)) == ["datasets/a/pred_2/1/kept"]


def test_local_copies_go_when_deleted_or_least_recently_used_and_come_back(s3_url, tmp_path, database):
    storage = machine(tmp_path, "one", s3_url)
    for age, name in enumerate(["jobs/a/used", "jobs/a/old", "jobs/a/newer", "jobs/deleted/fresh"]):
        storage.write(name, bytes(100))
        os.utime(storage.root / name, (age, age))
    storage.path("jobs/a/used"), storage.path("jobs/deleted/fresh")
    do(database, janitor.mark_deleted, "jobs/deleted")
    janitor.trim_copies(database, storage, 200)
    assert names(storage.copies) == ["jobs/a/newer", "jobs/a/used"]
    assert storage.path("jobs/a/old").read_bytes() == bytes(100)
