import sys
import threading

import pytest
from sqlalchemy import select

from core.specs.methods import parse_spec
from store import files, janitor, jobs, queue, workers
from store.tables import Task
from tests.servers import eventually
from tests.worker import fake_trainer
from tests.worker.fake_trainer import CRASHES, FAULTS, HANGS, IGNORES_STOP, REFUSES, WORKS
from worker import shift
from worker.runner import Runner


@pytest.fixture
def runner(database, settings_on_each_database, monkeypatch):
    monkeypatch.setattr(shift, "_GRACE_SECONDS", 0.2)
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
    jobs.remove(database, storage / "elsewhere", job, "ann")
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
    def waiting():
        with database.read() as session:
            return workers.why_waiting(workers.alive(session), "auto") or ""

    runner.capacity()
    monkeypatch.setenv("DIES_AT_START", "1")
    submit(database, FAULTS, WORKS)
    runner.start()
    eventually(lambda: "While starting, the trainer was killed" in waiting(), 30)
    monkeypatch.delenv("DIES_AT_START")
    eventually(lambda: tasks(database)[1].state == "succeeded" and not waiting(), 30)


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
