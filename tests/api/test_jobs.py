"""Jobs from POST to results, on `fewlabel serve`."""

import json
from statistics import fmean, stdev

import pytest

from tests.servers import eventually

FEW = {"policy": "stratified", "budget": 30}


def runs_of(service, job):
    return service.read(f"/v1/jobs/{job}/runs")["items"]


def test_results_pool_the_folds_of_a_seed_then_average_the_seeds(service):
    job, results = service.train(dataset="wine", method="supervised", seeds=[0, 1, 2], split={"folds": 4})
    runs, (cell,) = runs_of(service, job), results["cells"]
    scored = [run for run in runs if run["kind"] == "evaluate"]
    per_seed = [
        sum(run["metrics"]["accuracy"] * run["counts"]["test"] for run in scored if run["seed"] == seed) / 178
        for seed in range(3)
    ]
    assert cell["accuracy"] == pytest.approx({"mean": fmean(per_seed), "std": stdev(per_seed)})
    assert (cell["n"], cell["runs"]) == (3, [run["id"] for run in scored])

    (refit,) = [run for run in runs if run["kind"] == "refit"]
    assert (results["model"], refit["metrics"], refit["counts"]["labelled"]) == (refit["id"], None, 178)

    clusters = service.read(f"/v1/jobs/{job}/clusters")["items"]
    assert sum(each["test_size"] for each in clusters) == 178
    assert sum(each["test_size"] * each["recall"] for each in clusters) / 178 == pytest.approx(fmean(per_seed))
    upper_ends = [each["recall_interval"][1] for each in clusters]
    assert upper_ends == sorted(upper_ends)


def test_a_grid_is_paired_and_comes_as_csv(service):
    grid = [{"method": ["supervised"]}, {"method": ["m2"], "prior": ["normal", "cauchy"], "epochs": [2]}]
    job, results = service.train(dataset="digits", labels=FEW, grid=grid)
    runs = runs_of(service, job)
    assert results["model"] is None
    assert len({(run["split_hash"], run["labels_hash"]) for run in runs}) == 1
    table = service.rows(f"/v1/jobs/{job}/results", format="csv")
    assert [(row["method"], row["prior"]) for row in table] == [("supervised", ""), ("m2", "normal"), ("m2", "cauchy")]
    assert [float(row["accuracy_mean"]) for row in table] == [run["metrics"]["accuracy"] for run in runs]
    history = service.read(f"/v1/runs/{runs[1]['id']}/history")["items"]
    assert history[-1]["epoch"] == pytest.approx(2, abs=0.2)
    assert history[-1]["values"]["loss"] < history[0]["values"]["loss"]


def test_a_diverging_run_fails_with_a_code_and_its_siblings_go_on(service):
    spec = {"dataset": "digits", "method": "m2", "epochs": 3, "labels": FEW, "grid": {"learning_rate": [1e6, 1e-3]}}
    job = service.create("jobs", "failed", json=spec)
    assert (job["error"]["code"], job["runs"]["failed"], job["runs"]["succeeded"]) == ("diverged", 1, 1)
    cells = service.read(f"/v1/jobs/{job['id']}/results")["cells"]
    assert [(cell["n"], cell["failed"]) for cell in cells] == [(0, 1), (1, 0)]

    service.ok("POST", f"/v1/jobs/{job['id']}/retry")
    service.finish(f"/v1/jobs/{job['id']}", "failed")
    assert [run["attempt"] for run in runs_of(service, job["id"])] == [2, 1]


def test_added_seeds_keep_the_finished_runs_and_equal_a_job_that_had_them_all_along(service):
    spec = {"dataset": "digits", "method": "supervised", "labels": FEW}
    job, _ = service.train(**spec)
    (first,) = runs_of(service, job)
    service.ok("POST", f"/v1/jobs/{job}/seeds", json={"seeds": [1]})
    (widened,) = service.read(f"/v1/jobs/{job}/results", wait=60)["cells"]
    assert runs_of(service, job)[0] == first
    assert widened["accuracy"] == service.train(**spec, seeds=[1, 0])[1]["cells"][0]["accuracy"]


def test_files_that_outlived_a_restored_database_do_not_become_a_new_runs(service):
    job, results = service.train(dataset="digits", method="supervised", labels=FEW)
    run = results["model"].removesuffix("0") + "1"
    (folder := service.deployment.home / "storage" / "jobs" / job / run / "1").mkdir(parents=True)
    (folder / "model.zip").write_bytes(b"of another seed")
    service.ok("POST", f"/v1/jobs/{job}/seeds", json={"seeds": [7]})
    service.finish(f"/v1/runs/{run}")
    assert service.read(f"/v1/runs/{run}/model").content.startswith(b"PK")


def test_events_follow_a_running_job_until_it_is_cancelled_and_the_worker_moves_on(service):
    job = service.ok("POST", "/v1/jobs", json={"dataset": "digits", "method": "m2", "epochs": 5000})["id"]
    seen = []
    with service.stream("GET", f"/v1/jobs/{job}/events") as stream:
        for line in stream.iter_lines():
            if line.startswith("data:"):
                seen.append(json.loads(line.removeprefix("data:")))
                if seen[-1]["progress"] > 0.1:
                    service.ok("POST", f"/v1/jobs/{job}/cancel")
    assert [event["state"] for event in seen[-2:]] == ["running", "cancelled"]
    assert eventually(lambda: service.read("/v1/workers")["items"])[0]["tasks"] == []
    assert service.train(dataset="iris")[1]["cells"][0]["accuracy"]["mean"] > 0.9


def test_a_cluster_kept_out_of_training_is_reported_with_its_pictures(service):
    _, results = service.train(dataset="digits", method="supervised", split={"exclude_train": [12]})
    clusters = service.read(f"/v1/runs/{results['model']}/clusters")["items"]
    (untrained,) = [each for each in clusters if each["train_size"] == 0]
    assert (len(clusters), untrained["cluster"], untrained["class"]) == (70, 12, "1")
    assert service.read(f"/v1/datasets/digits/items/{untrained['examples'][0]}/image").content.startswith(b"\x89PNG")


def test_deleting_a_job_frees_its_storage(service):
    job, results = service.train(dataset="iris", method="supervised")
    folder = service.deployment.home / "storage" / "jobs" / job
    assert folder.exists()
    service.ok("DELETE", f"/v1/jobs/{job}")
    assert not folder.exists()
    assert service.get(f"/v1/runs/{results['model']}").status_code == 404
