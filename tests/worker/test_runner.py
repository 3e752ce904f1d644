import shutil
import sys
import threading
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from core.errors import Unavailable
from core.methods.registry import parse_spec
from store import datasets, files, janitor, jobs, queue, workers
from store.settings import Settings
from store.tables import Task
from tests.servers import eventually
from tests.worker import fake_trainer
from tests.worker.fake_trainer import CRASHES, FAULTS, HANGS, IGNORES_STOP, LACKS_ROOM, REFUSES, WORKS
from worker import supervisor
from worker.runner import Runner
from worker.trainer import Trainer


@pytest.fixture
def runner(database, settings_on_each_database, monkeypatch):
    monkeypatch.setattr(supervisor, "_GRACE_SECONDS", 0.2)
    settings = settings_on_each_database.model_copy(update={"lease_seconds": 1, "stall_seconds": 0.5})
    files.mark(database, files.storage(settings))
    runner = Runner(settings, [sys.executable, "-S", fake_trainer.__file__])
    yield runner
    runner.stop()


def submit(database, *seeds, **fields):
    return jobs.submit(database, parse_spec({"dataset": "digits", "seeds": list(seeds)} | fields), "ann")


def tasks(database):
    with database.read() as session:
        return session.scalars(select(Task).order_by(Task.id)).all()


def waiting(database, device="auto"):
    with database.read() as session:
        return workers.why_waiting(workers.alive(session), device, ["{}"]) or ""


def load(database, name):
    """Queue a short task, and give it once it has succeeded."""
    with database.write() as session:
        id = datasets.request_load(session, name, "bob")
    return eventually(lambda: [task for task in tasks(database) if (task.id, task.state) == (id, "succeeded")], 30)[0]


def in_progress(database, runner):
    thread = threading.Thread(target=runner.drain)
    thread.start()
    eventually(lambda: tasks(database)[0].progress == 0.5)
    return thread


def test_bad_data_is_not_retried_and_the_trainer_stays_warm(database, runner):
    submit(database, WORKS, REFUSES, 100)
    runner.drain()
    first, refused, last = tasks(database)
    assert (refused.state, refused.error_code, refused.attempt) == ("failed", "bad_data", 1)
    assert (first.state, last.state, first.notes) == ("succeeded", "succeeded", last.notes)


@pytest.mark.parametrize(("seed", "cause"), [(CRASHES, "memory"), (HANGS, "no progress")])
def test_a_trainer_that_dies_or_hangs_is_replaced_and_three_losses_fail_the_run(database, runner, seed, cause):
    submit(database, seed, WORKS)
    runner.drain()
    lost, sibling = tasks(database)
    assert (lost.state, lost.error_code, lost.attempt, sibling.state) == ("failed", "lost", 3, "succeeded")
    assert cause in lost.error_message


def test_a_worker_takes_only_what_it_has_the_method_and_the_extractors_for(database, runner):
    runner.installed = workers.Packages(methods=["tsvm"], extractors=["hog"])
    submit(database, WORKS, method="tsvm", clusters={"features": "pixels"})
    submit(database, WORKS, grid={"method": ["propagation", "tsvm"]})
    runner.drain()
    assert [task.state for task in tasks(database)] == ["queued", "queued", "succeeded"]


def test_a_cancel_ends_even_a_trainer_that_ignores_it(database, runner):
    job = submit(database, IGNORES_STOP)
    thread = in_progress(database, runner)
    submit(database, WORKS)
    with database.write() as session:
        queue.cancel(session, job)
    thread.join(30)
    assert [task.state for task in tasks(database)] == ["cancelled", "succeeded"]


def test_a_worker_that_shuts_down_hands_its_run_back_for_free(database, runner):
    submit(database, IGNORES_STOP, WORKS)
    in_progress(database, runner)
    runner.stop()
    assert [(task.state, task.losses) for task in tasks(database)] == [("queued", 0), ("queued", 0)]


def test_what_a_trainer_writes_after_its_job_was_deleted_is_removed(database, runner, settings_on_each_database):
    job, storage = submit(database, IGNORES_STOP), files.storage(settings_on_each_database)
    thread = in_progress(database, runner)
    (storage / files.of_attempt(tasks(database)[0])).write("late", b"")
    jobs.remove(database, storage / "elsewhere", job)
    thread.join(30)
    assert list(storage.path("jobs").iterdir()) == []


def test_a_worker_whose_storage_is_not_the_apis_takes_no_work(database, runner, settings_on_each_database):
    submit(database, WORKS)
    (storage := files.storage(settings_on_each_database)).delete()
    runner.drain()
    assert tasks(database)[0].attempt == 0
    files.mark(database, storage)
    runner.drain()
    assert tasks(database)[0].state == "succeeded"


def test_a_worker_whose_trainer_cannot_start_says_so_until_it_can(database, runner, monkeypatch):
    runner.capacity()
    monkeypatch.setenv("DIES_AT_START", "1")
    submit(database, FAULTS, WORKS)
    runner.start()
    eventually(lambda: "While starting, the trainer was killed" in waiting(database), 30)
    monkeypatch.delenv("DIES_AT_START")
    eventually(lambda: tasks(database)[1].state == "succeeded" and not waiting(database), 30)


def test_storage_that_hangs_holds_up_no_work(database, runner, monkeypatch):
    answering = threading.Event()
    monkeypatch.setattr(janitor, "tidy", lambda *_: answering.wait(60))
    submit(database, WORKS, 100)
    threading.Thread(target=runner.drain).start()
    eventually(lambda: {task.state for task in tasks(database)} == {"succeeded"}, 30)
    answering.set()


def test_a_fault_keeps_its_traceback_and_costs_the_trainer_its_place(database, runner):
    submit(database, WORKS, FAULTS, 100)
    runner.drain()
    first, _, last = tasks(database)
    with database.read() as session:
        assert session.scalars(select(Task.traceback).order_by(Task.id)).all() == [None, "Traceback: here", None]
    assert first.notes != last.notes


def test_the_runs_of_a_pack_end_each_in_its_own_way(database, runner, monkeypatch):
    monkeypatch.setenv("CAPACITY", '{"pack_size": 3}')
    submit(database, WORKS, REFUSES, 100, 101, method="m2", dataset="mnist")
    runner.drain()
    assert [task.state for task in tasks(database)] == ["succeeded", "failed", "succeeded", "succeeded"]
    assert [task.notes[1] for task in tasks(database) if task.notes] == ["3 on all cores"] * 2 + ["1 on all cores"]


def test_a_run_that_kills_its_pack_fails_alone(database, runner, monkeypatch):
    monkeypatch.setenv("CAPACITY", '{"pack_size": 3}')
    submit(database, CRASHES, WORKS, 100, method="m2", dataset="mnist")
    runner.drain()
    assert [(task.state, task.losses) for task in tasks(database)] == [("failed", 3), *[("succeeded", 1)] * 2]


def test_a_cpu_gives_each_of_several_runs_a_core_and_a_single_run_all(database, runner, monkeypatch):
    monkeypatch.setenv("CAPACITY", '{"lanes": 2}')
    submit(database, WORKS, method="m2", dataset="mnist")
    runner.drain()
    job = submit(database, IGNORES_STOP, WORKS, 100, method="m2", dataset="mnist")
    thread = threading.Thread(target=runner.drain)
    thread.start()
    eventually(lambda: [task.state for task in tasks(database)[1:]] == ["running", "succeeded", "succeeded"])
    with database.write() as session:
        queue.cancel(session, job)
    thread.join(30)
    assert [task.notes[1] for task in tasks(database) if task.notes] == ["1 on all cores"] + ["1 on one core"] * 2


@pytest.mark.parametrize(("gpu", "device"), [("free", "cuda"), ("full", "cpu")])
def test_short_work_waits_for_no_run_even_one_that_fills_the_gpu(database, runner, monkeypatch, gpu, device):
    monkeypatch.setenv("GPU", "free")
    submit(database, IGNORES_STOP)
    in_progress(database, runner)
    monkeypatch.setenv("GPU", gpu)
    assert (load(database, "iris").notes[2], tasks(database)[-1].state) == (device, "running")


def test_a_gpu_worker_gives_a_cpu_job_a_trainer_that_has_no_gpu(database, runner, monkeypatch):
    monkeypatch.setenv("GPU", "free")
    submit(database, WORKS, device="cpu"), submit(database, WORKS, device="cuda")
    runner.drain()
    assert [task.notes[2] for task in tasks(database)] == ["cpu", "auto"]


def test_a_worker_whose_gpu_cannot_be_used_trains_on_the_cpu_and_says_why(database, runner, monkeypatch):
    monkeypatch.setenv("GPU", "full")
    submit(database, WORKS)
    runner.start()
    assert eventually(lambda: tasks(database)[0].notes, 30)[2] == "cpu"
    eventually(lambda: "The GPU is full." in waiting(database, "cuda"), 30)


def test_a_result_that_lacks_room_costs_one_loss_and_a_pause_of_training(database, runner, monkeypatch):
    disk = SimpleNamespace(free=25_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    submit(database, LACKS_ROOM)
    runner.start()
    # The first guess at its size seemed to fit, so it was tried twice.
    eventually(lambda: "no files of 36 MB" in waiting(database), 30)
    assert load(database, "iris")
    monkeypatch.setenv("ROOM", "1")
    disk.free = 10**9
    eventually(lambda: tasks(database)[-1].state == "succeeded", 30)
    assert tasks(database)[-1].losses == 1


def test_a_trainer_compiles_no_kernels_and_its_threads_do_not_spin(monkeypatch):
    for name in ("TORCH_DISABLE_NATIVE_JIT", "GOMP_SPINCOUNT", "OMP_WAIT_POLICY"):
        monkeypatch.delenv(name, raising=False)
    says = (
        """printf '{"type": "failed", "code": "", "message": "%s %s"}\\n' $TORCH_DISABLE_NATIVE_JIT $GOMP_SPINCOUNT"""
    )
    with pytest.raises(Unavailable, match=r"^1 \d{1,4}$"):
        Trainer(Settings(), ["sh", "-c", says])
