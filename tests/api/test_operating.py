"""What an operator sees, and what waiting clients cost."""

import anyio
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import select

from api.routes.jobs import show
from store import queue, workers
from store.tables import CellRow, Job, Task
from tests.api.team import check_in, do, imported, set_tasks


def test_a_job_that_no_live_worker_can_take_says_why(client):
    job = client.post("/v1/jobs", json={"dataset": "digits", "device": "cuda"}).json()
    assert "No worker" in job["waiting"]
    for id, trains, lease, reason in [
        ("quick", None, 60, "--no-training"),
        ("cpu", "cpu", 60, "no live worker has a GPU"),
        ("dead", "cuda", -1, "no live worker has a GPU"),
        ("gpu", "cuda", 60, "None"),
    ]:
        do(client, check_in, id, trains, lease)
        assert reason in str(client.get(f"/v1/jobs/{job['id']}").json()["waiting"])


def test_a_gpu_worker_takes_cpu_jobs_only_while_nobody_else_does(client):
    assert "cpu" in do(client, check_in, "gpu", "cuda")
    assert do(client, check_in, "cpu", "cpu") == ["auto", "cpu"]
    assert "cpu" not in do(client, check_in, "gpu", "cuda")
    assert "cpu" in do(client, check_in, "gpu", "cuda", 60, workers.Packages(methods=["only_here"]))


def test_work_that_needs_what_no_worker_has_installed_says_so(client):
    dataset = imported(client, {})
    job = client.post("/v1/jobs", json={"dataset": dataset, "method": "tsvm", "features": "pixels", "seeds": [0, 1]})
    run = client.get(f"{job.headers['location']}/runs").json()["items"][0]["id"]
    set_tasks(client, Task.id == run, state="succeeded")
    prediction = client.post("/v1/predictions", json={"dataset": dataset, "run": run}).json()["id"]
    selection = client.post("/v1/selections", json={"dataset": dataset, "budget": 1, "features": "hog"}).json()["id"]
    paths = job.headers["location"], f"/v1/predictions/{prediction}", f"/v1/selections/{selection}"

    do(client, check_in, "w", "cpu", 60, workers.Packages(methods=["m2"], extractors=["pixels"]))
    (worker,) = client.get("/v1/workers").json()["items"]
    assert (worker["methods"], worker["extractors"]) == (["m2"], ["pixels"])
    for path, lacking in zip(paths, ["the method 'tsvm'"] * 2 + ["the extractor 'hog'"], strict=True):
        assert lacking in client.get(path).json()["waiting"]
    do(client, check_in, "whole")
    assert [client.get(path).json()["waiting"] for path in paths] == [None] * 3


def test_a_job_whose_method_was_uninstalled_still_lists_shows_and_deletes(client):
    path = client.post("/v1/jobs", json={"dataset": "iris"}).headers["location"]

    def uninstall(session):
        for row in [*session.scalars(select(Job)), *session.scalars(select(CellRow))]:
            row.spec = row.spec | {"method": "gone"}

    do(client, uninstall)
    assert [job["title"] for job in client.get("/v1/jobs").json()["items"]] == ["gone on Iris"]
    for page in ("/", path, *(f"{path}/{part}" for part in ("runs", "results", "results?format=latex", "report"))):
        assert client.get(page).status_code == 200
    refused = client.post(f"{path}/seeds", json={"seeds": [1]})
    assert (refused.status_code, "the method 'gone'" in refused.text) == (409, True)
    assert client.delete(path).status_code == 204


def test_a_jobs_title_is_its_name_or_what_it_trains(client):
    for spec, title in [
        ({"dataset": "usps", "method": "dann", "target": "mnist"}, "dann on USPS to MNIST"),
        ({"dataset": "digits", "grid": {"dataset": ["wine", "iris"]}}, "Grid on Iris, Wine"),
        ({"dataset": "iris", "name": "mine"}, "mine"),
    ]:
        assert client.post("/v1/jobs", json=spec).json()["title"] == title


def test_idle_gpus_share_a_grid(client):
    client.post("/v1/jobs", json={"dataset": "mnist", "method": "m2", "seeds": list(range(10))})
    for id in "abc":
        do(client, check_in, id, "cuda")
    with client.app.state.backend.database.write() as session:
        packs = [queue.claim(session, id, 60, ["auto"], workers.share_of_runs(session, 128)) for id in "abc"]
    assert list(map(len, packs)) == [4, 3, 3]


def test_metrics_show_the_queue_the_workers_and_the_requests(client):
    client.post("/v1/jobs", json={"dataset": "iris"})
    client.get("/v1/jobs/nothing")
    do(client, check_in, "gpu", "cuda")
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
