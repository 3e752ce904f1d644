"""What the API answers before any work is done."""

import errno
import json
import re
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from api.examples import JOBS
from core.methods.registry import METHODS

JSON = {"Content-Type": "application/json"}


def problem(response, status):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json"), (
        response.text
    )
    return response.json()["detail"]


def routes(client):
    return [
        (method, path) for path, methods in client.get("/openapi.json").json()["paths"].items() for method in methods
    ]


def test_an_unknown_id_is_not_found_on_every_route(client):
    bodies = {"seeds": {"seeds": [1]}, "labels": {"labels": {"0": "a"}}}
    for method, path in routes(client):
        for id in ("nothing", "%00", "%27%3B--", "%ED%A0%80") if "{id}" in path else ():
            response = client.request(method, re.sub(r"{\w+}", id, path), json=bodies.get(path.rpartition("/")[2]))
            assert "There is no" in problem(response, 404)


def test_a_wrong_spec_names_the_field_and_queues_nothing(client):
    for body, mentions in {
        '{"dataset": "iris", "epoch": 3}': "epoch: unknown field; allowed: name, dataset",
        '{"dataset": "iris", "labels": {"budgett": 3}}': "labels.budgett: unknown field; allowed: policy, budget",
        '{"dataset": "iris", "method": "svm"}': "method: Input should be one of",
        '{"dataset": "iris", "method": "m2", "prior": "gamma"}': "prior: Input should be 'normal', 'beta_1_1'",
        '{"dataset": "iris", "split": {"test_size": NaN}}': "split.test_size: Input should be a finite number",
        '{"dataset": "iris", "split": {"exclude_train": "x"}}': "split.exclude_train: Input should be a valid integer",
        '{"dataset": "iris", "labels": {"budget": 1000}}': "labels.budget: asks for 1000",
        '{"dataset": "iris", "seeds": [1, 1]}': "seeds: must not repeat",
        '{"dataset": "iris", "label_version": 2}': "label_version: must be from 1 to 1",
        '{"dataset": "iris", "name": "a\\u0000"}': "name: must not contain the NUL",
        '{"dataset": "iris", "name": "\\ud800"}': "name: ",
        '{"dataset": "iris", "\\ud800": 1}': "unknown field",
        '{"dataset": "iris", "grid": {"split.test_size": [NaN]}}': "finite",
        '{"dataset": "irises"}': "dataset: there is no dataset 'irises'; use the id of an upload or one of 'mnist'",
        "{}": "dataset: Field required",
        '{"dataset": ': "not valid JSON",
        "": "body: Field required",
    }.items():
        assert mentions in problem(client.post("/v1/jobs", content=body, headers=JSON), 422)
    assert "Content-Type" in problem(client.post("/v1/jobs", content='{"dataset": "iris"}'), 415)
    assert "well-formed" in problem(client.post("/v1/jobs", content="[" * 100_000, headers=JSON), 400)
    assert "1 MiB" in problem(client.post("/v1/jobs", content=" " * 2**21, headers=JSON), 413)
    assert client.get("/v1/jobs").json() == {"items": [], "next": None}


_FIELDS = st.sampled_from(
    [
        *sorted({name for each in METHODS.values() for name in each.spec.model_fields}),
        "policy",
        "budget",
        "fraction",
        "folds",
        "test_size",
        "exclude_train",
        "labels.budget",
        "split.folds",
        ".",
    ]
)
_WORDS = st.sampled_from([*METHODS, "iris", "digits", "random", "kfold", "paper", "pixels", "pearson", "\0", "\ud800"])
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 9) | st.integers() | st.floats() | _WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_FIELDS | _WORDS, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(method=st.sampled_from(list(METHODS)), fields=st.dictionaries(_FIELDS, _VALUES, max_size=2))
def test_any_spec_is_either_accepted_or_refused_with_a_reason(client, method, fields):
    response = client.post("/v1/jobs", content=json.dumps({"dataset": "iris", "method": method} | fields), headers=JSON)
    assert response.status_code == 202 or problem(response, 422)


def test_the_examples_resolve_and_a_dry_run_queues_nothing(client):
    counts = [client.post("/v1/jobs?dry_run=true", json=each["value"]).json()["runs"] for each in JOBS.values()]
    assert counts == [6, 1, 1, 4, 60, 1, 3, 1]
    assert client.get("/v1/jobs").json()["items"] == []


def test_an_idempotency_key_repeats_the_job_and_refuses_another_spec(client):
    def post(dataset):
        return client.post("/v1/jobs", json={"dataset": dataset}, headers={"Idempotency-Key": "k"})

    first = post("iris")
    assert (first.status_code, first.headers["location"]) == (202, f"/v1/jobs/{post('iris').json()['id']}")
    assert first.json()["id"] in problem(post("wine"), 409)


def test_pages_neither_skip_nor_repeat_while_the_list_changes(client):
    made = [client.post("/v1/jobs", json={"dataset": "digits"}).json()["id"] for _ in range(5)]
    first = client.get("/v1/jobs?limit=3").json()
    client.post("/v1/jobs", json={"dataset": "digits"})
    client.delete(f"/v1/jobs/{first['items'][-1]['id']}")
    second = client.get("/v1/jobs", params={"limit": 2, "cursor": first["next"]}).json()
    assert [job["id"] for job in first["items"] + second["items"]] == made[::-1]
    assert second["next"] is None
    assert "limit" in problem(client.get("/v1/jobs?limit=1001"), 422)


def test_a_waiting_job_has_no_figures_and_can_be_cancelled_retried_and_widened(client):
    path = "/v1/jobs/" + client.post("/v1/jobs", json={"dataset": "iris"}).json()["id"]
    results = client.get(f"{path}/results?wait=0.1").json()
    (cell,) = results["cells"]
    assert (results["state"], results["model"], cell["n"]) == ("queued", None, 0)
    assert cell["accuracy"] == {"mean": None, "std": None}
    assert "'queued'" in problem(client.get(f"/v1/runs/{cell['runs'][0]}/model"), 409)

    assert client.post(f"{path}/cancel").json()["state"] == "cancelled"
    assert client.post(f"{path}/retry").json()["runs"]["queued"] == 6
    widened = client.post(f"{path}/seeds", json={"seeds": [0, 7]}).json()
    assert (widened["runs"]["queued"], widened["spec"]["seeds"]) == (11, [0, 7])
    assert "10,000" in problem(client.post(f"{path}/seeds", json={"seeds": list(range(3000))}), 422)


def test_the_catalog_lists_what_a_spec_may_use(client):
    catalog = client.get("/v1/catalog").json()
    assert (len(catalog["priors"]), len(catalog["divergences"]), list(catalog["methods"])) == (7, 11, list(METHODS))
    mnist = client.get("/v1/datasets/mnist").json()
    assert (mnist["kind"], mnist["rows"], mnist["labelled"], mnist["state"]) == ("images", 70_000, 70_000, "succeeded")


def test_readiness_fails_when_storage_is_gone(client):
    assert client.get("/readyz").status_code == 200
    (storage := client.app.state.backend.storage).delete()
    storage.root.touch()
    assert "Storage" in problem(client.get("/readyz"), 503)
    assert client.get("/healthz").status_code == 200


def test_an_upload_that_fills_the_temporary_directory_is_not_blamed_on_the_client(client, monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    assert "No space left" in problem(client.post("/v1/datasets", files={"file": ("a.csv", bytes(2**21))}), 503)


def test_the_example_files_resolve(client):
    files = list((Path(__file__).parents[2] / "examples").glob("*.json"))
    assert {
        client.post("/v1/jobs?dry_run=true", content=file.read_bytes(), headers=JSON).status_code for file in files
    } == {200}
