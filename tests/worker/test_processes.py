"""`fewlabel api` and `fewlabel worker` as real processes, on Postgres and Redis."""

import psycopg
import pytest
import redis

from tests.deployment import Deployment
from tests.servers import eventually, free_port

SLOW = {"dataset": "digits", "method": "m2", "epochs": 100, "labels": {"policy": "stratified", "budget": 50}}


@pytest.fixture
def database_url(postgres):
    return postgres.new_database()


def test_a_run_survives_its_workers_and_equals_an_undisturbed_one(tmp_path, database_url, redis_url):
    settings = {"database_url": database_url, "broker_url": redis_url, "lease_seconds": 2, "checkpoint_seconds": 0.2}
    with Deployment(tmp_path, **settings) as deployment, psycopg.connect(database_url, autocommit=True) as sql:
        api = deployment.listen("api")
        job = api.ok("POST", "/v1/jobs", json=SLOW)["id"]
        assert eventually(lambda: redis.from_url(redis_url).llen("fewlabel")) == 1

        def task():
            query = "SELECT state, attempt, losses, progress, checkpoint FROM tasks WHERE job_id = %s"
            return sql.cursor(row_factory=psycopg.rows.namedtuple_row).execute(query, [job]).fetchone()

        leaving = deployment.start("worker")
        eventually(lambda: task().checkpoint)
        assert api.read("/v1/workers")["items"][0]["task"].startswith("run_")
        leaving.terminate()
        assert leaving.wait(30) == 0
        handed_back = task()
        assert handed_back[:3] == ("queued", 1, 0)

        doomed = deployment.start("worker")
        eventually(lambda: task().checkpoint != handed_back.checkpoint and task().progress > 0.6)
        doomed.kill()
        doomed.wait()
        # A run that started over would write its learning curve anew, a few points at a time.
        curve = "SELECT count(*) FROM history"
        lengths = [sql.execute(curve).fetchone()[0]]
        deployment.start("worker")
        eventually(lambda: lengths.append(sql.execute(curve).fetchone()[0]) or task().state == "succeeded")
        assert task()[:3] == ("succeeded", 3, 1)
        assert len({length for length in lengths if length < 0.75 * lengths[0]}) <= 1
        (survivor,) = api.read(f"/v1/jobs/{job}/runs")["items"]
        stored = "SELECT count(*), sum(correct)::float / sum(test_size) FROM cluster_metrics WHERE run_id = %s"
        assert sql.execute(stored, [survivor["id"]]).fetchone() == (70, survivor["metrics"]["accuracy"])
        assert sql.execute("SELECT accuracy FROM runs").fetchall() == [(survivor["metrics"]["accuracy"],)]

        undisturbed = api.train(**SLOW)[1]["model"]
        for part in ("model", "history", "clusters"):
            assert (
                api.get(f"/v1/runs/{survivor['id']}/{part}").content
                == api.get(f"/v1/runs/{undisturbed}/{part}").content
            )
        kept = deployment.home / "storage" / "jobs" / job
        assert sorted(path.name for path in kept.rglob("*") if path.is_file()) == ["model.zip", "predictions.npz"]
        assert eventually(lambda: redis.from_url(redis_url).llen("fewlabel") == 0)


def test_work_gets_done_while_the_broker_is_down(tmp_path, database_url):
    with Deployment(tmp_path, database_url=database_url, broker_url=f"redis://127.0.0.1:{free_port()}") as deployment:
        worker = deployment.start("worker")
        assert deployment.listen("api").train(dataset="iris")[1]["cells"][0]["accuracy"]["mean"] > 0.9
        worker.terminate()
        assert worker.wait(30) == 0
