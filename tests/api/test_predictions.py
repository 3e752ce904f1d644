"""Predictions as things that the server holds: listed, cancelled, deleted, and honest about training data."""

import numpy as np

from store import files
from store.tables import Task
from tests.api.team import do, set_tasks


def test_predictions_can_be_listed_cancelled_and_deleted_with_their_files(client):
    job = client.post("/v1/jobs", json={"dataset": "iris"}).json()["id"]
    run = client.get(f"/v1/jobs/{job}/runs").json()["items"][0]["id"]
    set_tasks(client, Task.id == run, state="succeeded")
    old, new = (client.post("/v1/predictions", json={"run": run, "dataset": "iris"}).json()["id"] for _ in range(2))

    def states():
        return [(each["id"], each["state"]) for each in client.get("/v1/predictions").json()["items"]]

    assert client.post(f"/v1/predictions/{old}/cancel").json()["state"] == "cancelled"
    assert states() == [(new, "queued"), (old, "cancelled")]
    folder = client.app.state.backend.storage / files.of_attempt(do(client, lambda session: session.get(Task, new)))
    folder.write(files.PREDICTIONS, b"scores")
    assert [client.delete(f"/v1/predictions/{id}").status_code for id in (new, new, run)] == [204, 404, 404]
    assert states() == [(old, "cancelled")]
    assert list(folder.files()) == []


def test_a_dann_model_gives_no_accuracy_on_its_source_however_that_is_uploaded(service):
    x = np.random.default_rng(0).normal(size=(200, 3)).round(4)
    lines = [f"{a},{b},{c},{'+-'[int(a > 0)]}\n" for a, b, c in x]
    source, target, again = (
        service.upload("rows.csv", "".join(["a,b,c,label\n", *rows]).encode())["id"]
        for rows in (lines[:100], lines[100:], lines[99::-1])
    )
    spec = {"dataset": source, "target": target, "method": "dann", "epochs": 10, "split": {"policy": "none"}}
    run = service.train(**spec)[1]["model"]
    for dataset, role in ((source, "labelled"), (again, "labelled"), (target, "test")):
        prediction = service.create("predictions", json={"run": run, "dataset": dataset})
        rows = service.rows(f"/v1/predictions/{prediction['id']}/rows")
        assert {(row["label"], row["role"]) for row in rows} == {("+", role), ("-", role)}
        assert (prediction["metrics"] is None) == (role == "labelled")
