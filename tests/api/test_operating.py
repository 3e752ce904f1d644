"""What an operator sees, and what waiting clients cost."""

import anyio
from prometheus_client.parser import text_string_to_metric_families

from api.routes.jobs import show
from core.specs.results import Environment
from store import queue, workers


def check_in(client, id, trains, lease=60):
    with client.app.state.backend.database.write() as session:
        workers.check_in(session, id, Environment(device=trains or "cpu", versions={}), trains, None, lease)
        return workers.devices_to_serve(session, trains)


def test_a_job_that_no_live_worker_can_take_says_why(client):
    job = client.post("/v1/jobs", json={"dataset": "digits", "device": "cuda"}).json()
    assert "No worker" in job["waiting"]
    for id, trains, lease, reason in [
        ("quick", None, 60, "--no-training"),
        ("cpu", "cpu", 60, "no live worker has a GPU"),
        ("dead", "cuda", -1, "no live worker has a GPU"),
        ("gpu", "cuda", 60, "None"),
    ]:
        check_in(client, id, trains, lease)
        assert reason in str(client.get(f"/v1/jobs/{job['id']}").json()["waiting"])


def test_a_gpu_worker_takes_cpu_jobs_only_while_nobody_else_does(client):
    assert "cpu" in check_in(client, "gpu", "cuda")
    assert check_in(client, "cpu", "cpu") == ["auto", "cpu"]
    assert "cpu" not in check_in(client, "gpu", "cuda")


def test_idle_gpus_share_a_grid(client):
    client.post("/v1/jobs", json={"dataset": "mnist", "method": "m2", "seeds": list(range(10))})
    for id in "abc":
        check_in(client, id, "cuda")
    with client.app.state.backend.database.write() as session:
        packs = [queue.claim(session, id, 60, ["auto"], workers.share_of_runs(session, 128)) for id in "abc"]
    assert list(map(len, packs)) == [4, 3, 3]


def test_metrics_show_the_queue_the_workers_and_the_requests(client):
    client.post("/v1/jobs", json={"dataset": "iris"})
    client.get("/v1/jobs/nothing")
    check_in(client, "gpu", "cuda")
    families = text_string_to_metric_families(client.get("/metrics").text)
    found = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    assert found["fewlabel_tasks", "run", "queued"] == 6
    assert (found["fewlabel_workers", "cuda"], found["fewlabel_workers", "cpu"]) == (1, 0)
    assert found["fewlabel_request_seconds_count", "get_job", "404"] == 1
    assert 0 <= found["fewlabel_oldest_queued_seconds",] < 60


def test_clients_that_wait_share_their_queries_and_all_hear_of_the_end(client):
    backend, reads, seen = client.app.state.backend, [], []
    id = client.post("/v1/jobs", json={"dataset": "digits"}).json()["id"]

    async def wait():
        view = await backend.watcher.settled(lambda session: reads.append(id) or show(session, id), 60)
        seen.append(view.state)

    async def crowd():
        async with anyio.create_task_group() as group:
            for _ in range(50):
                group.start_soon(wait)
            await anyio.sleep(0.5)
            with backend.database.write() as session:
                queue.cancel(session, id)

    anyio.run(crowd)
    assert seen == ["cancelled"] * 50
    # Each client's first look, and one for each state.
    assert len(reads) <= 52
