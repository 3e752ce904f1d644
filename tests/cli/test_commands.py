import csv
import json
import re
from pathlib import Path

import pytest

from tests.deployment import Deployment
from tests.samples import wine_sheet

QUICK = ("--set", "method=supervised", "--set", "split.policy=holdout")


def rows(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


@pytest.fixture(scope="module")
def grid(service):
    spec = {"dataset": "wine", "method": "supervised", "labels": {"policy": "stratified"}, "seeds": [0, 1]}
    return service.train(**spec, split={"policy": "holdout"}, grid={"labels.budget": [6, 60]})


def test_run_reads_a_spec_from_standard_input_and_prints_a_row_per_cell(service):
    spec = {"dataset": "wine", "labels": {"policy": "stratified"}, "seeds": [0, 1], "grid": {"labels.budget": [6, 60]}}
    done = service.deployment.command("run", "-", *QUICK, input=json.dumps(spec))
    assert done.returncode == 0, done.stderr
    assert re.findall(r"^ +(\d) +(\d+) +\d+\.\d% ± ", done.stdout, re.MULTILINE) == [("0", "6"), ("1", "60")]


def test_set_overrides_the_file_and_keeps_the_rest_of_it(fewlabel):
    Path("spec.json").write_text('{"dataset": "iris", "labels": {"policy": "random"}}')
    sets = ("-s", "dataset=wine", "-s", "grid.labels.budget=[6, 9]", "-s", "split.folds=2")
    planned = fewlabel("run", "spec.json", *sets, "--dry-run").json
    assert (planned["spec"]["dataset"], planned["spec"]["labels"]["policy"], planned["runs"]) == ("wine", "random", 4)


def test_upload_prints_only_the_id(fewlabel, service):
    Path("wine.csv").write_bytes(wine_sheet()[0])
    id = fewlabel("upload", "wine.csv", "--ignore-columns", "ash,hue").out.removesuffix("\n")
    assert len(service.read(f"/v1/datasets/{id}")["columns"]) == 11
    fewlabel("delete", id)
    assert service.get(f"/v1/datasets/{id}").status_code == 404


def test_train_goes_from_a_file_to_predictions_that_use_every_label(fewlabel):
    sheet, truth = wine_sheet(keep=lambda row: row % 5 == 0)
    Path("wine.csv").write_bytes(sheet)
    assert fewlabel("train", "wine.csv", *QUICK, "--model", "model.zip", "--json").json["results"]["model"]
    assert [row["id"] for row in rows("wine-predictions.csv")] == list(truth)
    assert sum(row["role"] == "labelled" for row in rows("wine-predictions.csv")) == 36
    assert Path("model.zip").read_bytes().startswith(b"PK")
    assert "overwrite" in fewlabel("train", "wine.csv", "-o", "wine.csv", code=1).err


def test_select_takes_a_job_for_the_model_that_guides_it(fewlabel):
    Path("wine.csv").write_bytes(wine_sheet(keep=lambda row: row % 5 == 0)[0])
    job = fewlabel("train", "wine.csv", *QUICK, "--json").json
    spec = fewlabel("select", job["spec"]["dataset"], "--budget", 5, "--run", job["id"], "--json").json["spec"]
    assert (spec["policy"], spec["run"]) == ("uncertain", job["results"]["model"])


def test_select_never_overwrites_a_sheet_that_may_be_filled_in(fewlabel):
    Path("to-label.csv").write_text("id,label\n1,cat\n")
    assert "exists" in fewlabel("select", "iris", "--budget", 5, "-o", "to-label.csv", code=1).err
    assert rows("to-label.csv") == [{"id": "1", "label": "cat"}]


def test_a_model_predicts_alike_here_and_on_the_server(fewlabel):
    Path("wine.csv").write_bytes(wine_sheet(lambda row: row % 2)[0])
    job = fewlabel("train", "wine.csv", *QUICK, "--json").json["id"]
    Path("wine.csv").write_bytes(wine_sheet(lambda row: not row % 2)[0])
    here = fewlabel("predict", fewlabel("download", "model", job).out.strip(), "wine.csv", "-o", "a.csv", "--json").json
    there = fewlabel("predict", job, "wine.csv", "-o", "b.csv", "--json").json
    assert (rows("a.csv"), here["metrics"]) == (rows("b.csv"), there["metrics"])
    assert sum(each["test_size"] for each in here["metrics"]["per_class"]) == 89
    assert here["proxy_a_distance"] is None
    assert there["proxy_a_distance"] < 1


def test_a_jobs_split_is_that_of_a_scored_run_and_not_of_its_refit(fewlabel):
    job = fewlabel("run", "-s", "dataset=iris", *QUICK, "-s", "split.refit=true", "--json").json["id"]
    assert any("test" in row.values() for row in rows(fewlabel("download", "split", job).out.strip()))


def test_a_grid_has_no_model_until_a_cell_is_named(fewlabel, grid):
    job, results = grid
    assert "--cell, from 0 to 1" in fewlabel("download", "model", job, code=1).err
    assert "--cell, from 0 to 1" in fewlabel("clusters", job, "--cell", 2, code=1).err
    assert fewlabel("download", "predictions", job, "--cell", 1, "--json").json["run"] == results["cells"][1]["model"]


def test_json_is_all_there_is_on_standard_output(fewlabel, service, grid):
    job, results = grid
    assert fewlabel("watch", job, "--json").json == service.read(f"/v1/jobs/{job}") | {"results": results}
    assert fewlabel("results", job, "--json").json == results
    weakest = service.read(f"/v1/jobs/{job}/clusters", cell=1, limit=3)["items"]
    assert fewlabel("clusters", job, "--cell", 1, "--limit", 3, "--json").json == weakest


def test_a_list_runs_over_as_many_pages_as_it_needs(fewlabel, service, monkeypatch):
    monkeypatch.setattr("fewlabel.connection._LARGEST_PAGE", 2)
    ids = [each["id"] for each in service.read("/v1/datasets", limit=1000)["items"]]
    assert [each["id"] for each in fewlabel("list", "datasets", "--limit", 0, "--json").json] == ids
    assert [each["id"] for each in fewlabel("list", "datasets", "--limit", 5, "--json").json] == ids[:5]


def test_a_detached_job_can_be_cancelled_retried_and_deleted(command_line, idle):
    fewlabel = command_line(idle.deployment)
    job = fewlabel("run", "-s", "dataset=iris", "--detach").out.strip()
    assert "partial" in fewlabel("results", job).err
    assert "has no model" in fewlabel("download", "model", job, code=1).err
    assert "6 cancelled" in fewlabel("cancel", job).out
    assert "was cancelled" in fewlabel("watch", job, code=1).err
    assert fewlabel("retry", job, "--json").json["state"] == "queued"
    assert re.search(f"{job} +propagation on Iris +admin +queued", fewlabel("list").out)
    fewlabel("delete", job)
    assert job not in fewlabel("list").out


def test_a_grid_over_methods_is_not_listed_as_the_default_method(command_line, idle):
    fewlabel = command_line(idle.deployment)
    job = fewlabel("run", "-s", "dataset=wine", "-s", 'grid.method=["tsvm", "sssvad"]', "--detach").out.strip()
    assert re.search(f"{job} +Grid on Wine ", fewlabel("list").out)


def test_the_version_and_short_help_need_no_command(fewlabel):
    assert re.fullmatch(r"fewlabel \d+\.\d+\.\d+\n", fewlabel("--version").out)
    assert "--budget" in fewlabel("select", "-h").out


def test_the_demo_trains_m2_and_shows_the_weakest_clusters(tmp_path):
    done = Deployment(tmp_path, database_url="not used").command("demo", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert float(re.search(r"(\d+\.\d)%", done.stdout)[1]) > 80
    assert "Weakest clusters" in done.stdout
