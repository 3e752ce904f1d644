"""`fewlabel api` and `fewlabel worker` as real processes: whatever dies, a run ends once, with the same result."""

import time

import pytest
import redis
from sqlalchemy import text

from tests.servers import eventually


@pytest.mark.parametrize(
    ("fault", "attempts", "losses"),
    [
        ("deploy", 2, 0),
        ("kill_worker", 2, 1),
        ("kill_trainer", 2, 1),
        ("hang_trainer", 2, 1),
        ("freeze_worker", 2, 1),
        ("kill_api", 1, 0),
        ("kill_everything", 2, 1),
    ],
)
def test_a_run_survives(lab, submit, fault, attempts, losses):
    run = submit().in_training()
    getattr(lab, fault)(0)
    task = run.survived()
    assert (task.attempt, task.losses, task.notes) == (attempts, losses, [])


def test_an_outage_of_postgres_is_reported_and_evicts_no_run(lab, submit):
    def meanwhile():
        assert [lab.api.get(path).status_code for path in ("/healthz", "/readyz", "/v1/jobs")] == [200, 503, 503]
        assert "fewlabel_database_up 0.0" in lab.api.get("/metrics").text

    run = submit().in_training()
    lab.restart_postgres(0, meanwhile)
    assert run.survived().attempt == 1


def test_work_needs_no_redis_and_spare_wake_ups_repeat_nothing(lab, submit):
    runs = []
    lab.restart_redis(0, lambda: runs.append(submit().in_training()))
    lab.flush_redis(0)
    lab.repeat_wake_ups(0)
    assert runs[0].survived().attempt == 1
    eventually(lambda: redis.from_url(lab.redis.url).llen("fewlabel") == 0)


def test_a_truncated_checkpoint_restarts_training_and_says_so(lab, submit):
    run = submit().in_training()
    lab.truncate_checkpoints(0)
    assert "checkpoint" in run.survived().notes[0]


def test_a_full_disk_pauses_the_worker_and_fails_no_run(lab, submit):
    first, second = submit().in_training(), submit()

    def paused():
        assert "Storage takes no files" in eventually(lambda: lab.api.read(f"/v1/jobs/{second.job}")["waiting"])
        assert "Storage takes no files" in lab.deployment.command("worker", "--check").stderr

    lab.fill_disk(0, paused)
    assert (first.survived().losses, second.survived().losses) == (1, 0)
    assert "File too large" in lab.api.read(f"/v1/runs/{first.task.id}/traceback").text


def test_a_cancel_that_races_the_finish_leaves_a_run_whole_or_empty(lab):
    spec = {"dataset": "iris", "method": "supervised", "split": {"policy": "holdout"}, "seeds": list(range(30))}
    (job,) = lab.submit_at_once(spec, "once")
    rows = text("SELECT run_id, count(*) FROM class_metrics JOIN runs ON id = run_id WHERE job_id = :job GROUP BY 1")
    state, round = None, 0
    while state != "succeeded":
        time.sleep(0.02 * (round := round + 1))
        state = lab.api.ok("POST", f"/v1/jobs/{job}/cancel")["state"]
        with lab.database.read() as session:
            recorded = dict(session.execute(rows, {"job": job}).all())
        assert recorded == {task.id: 3 for task in lab.tasks(job) if task.state == "succeeded"}
        lab.api.ok("POST", f"/v1/jobs/{job}/retry")
    assert len(recorded) == 30
    assert max(task.attempt for task in lab.tasks(job)) > 1
