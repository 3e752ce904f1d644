import subprocess
import sys
import tomllib

import numpy as np
import pandas as pd
import polars as pl
import pytest

import core
import fewlabel
from api.routes import datasets, jobs, labels, predictions, results, selections
from fewlabel.resources import CellResult as ClientCell
from store.summaries import CellResult
from tests.manual import ROOT, blocks

QUICK = {"method": "supervised", "split": {"policy": "holdout"}}
AWKWARD = ["007", "NA", "=1+1", "'-x", "None", 'a,"b"\nc', "1e3", "null"]


def sizes(rows=40):
    return np.random.default_rng(0).random(rows) + 5 * (np.arange(rows) % 2)


def test_the_manuals_example_runs_beside_a_users_own_core_and_api(service):
    (example,) = blocks((ROOT / "docs/python.md").read_text(), "python")
    deployment = service.deployment
    command, folder = [sys.executable, "-c", example], deployment.home.parent
    done = subprocess.run(command, cwd=folder, env=deployment.environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout.splitlines()[0]) > 0.8
    assert done.stdout.splitlines()[-1] == "['post', 'freight']"
    assert (folder / "model.zip").read_bytes().startswith(b"PK")
    assert "Training (succeeded): 100%" in done.stderr and "Note: Labels come from the column 'route'." in done.stderr


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_ids_and_labels_come_back_exactly_in_the_library_that_sent_them(client, library):
    ids = AWKWARD + [f"{row:03}x" for row in range(32)]
    names = (["NA", "007"] * 2 + ["7", 'a,"b"\nc', "=cmd", "None"]) * 5
    data = client.upload(library.DataFrame({"id": ids, "size": sizes(), "topic": names}), label_column="topic")
    found = client.train(data, **QUICK).predictions()
    assert isinstance(found, library.DataFrame)
    assert (list(found["id"]), list(found["label"])) == (ids, names)
    assert set(found["predicted"]) <= set(names) and set(found["role"]) == {"labelled"}
    assert sum(found[f"score_{name}"].to_numpy() for name in set(names)) == pytest.approx(1, abs=1e-4)
    assert list(data.labels()["id"]) == ids


def test_predictions_line_up_with_a_filtered_frame_and_keep_its_types(client):
    frame = pd.DataFrame({"size": sizes(), "label": pd.Categorical(np.arange(40) % 2 * 10)})
    frame = frame.sample(30, random_state=0)
    job = client.train(client.upload(frame), **QUICK)
    found = job.predictions()
    assert (found["predicted"] == frame["label"]).all() and list(found["id"]) == list(frame.index)
    assert client.predict(job, pl.DataFrame({"size": [5.5, 0.5]})).frame()["predicted"].to_list() == [10, 0]
    other = fewlabel.Client(frames="polars").job(job.id).predictions()
    assert other["predicted"].to_list() == [str(label) for label in frame["label"]]


def test_new_rows_are_read_by_the_label_and_id_columns_of_the_training_data(client):
    old = pd.DataFrame({"patient": [f"P{row}" for row in range(40)], "size": sizes(), "outcome": ["a", "b"] * 20})
    job = client.train(client.upload(old, label_column="outcome", id_column="patient"), **QUICK)
    found = client.predict(job, old.assign(patient=old["patient"] + "x", size=old["size"] + 0.0123)).frame()
    assert (list(found["id"]), list(found["label"])) == (list(old["patient"] + "x"), list(old["outcome"]))


def test_a_frames_types_decide_what_its_features_are(client):
    frame = pd.DataFrame({"size": sizes(), "zip": pd.Categorical([10115, 80331, 20095, 50667] * 10)})
    frame = frame.assign(day=pd.date_range("2024-01-02", periods=40), urgent=frame["size"] > 5.5, label=["a", "b"] * 20)
    data = client.upload(frame)
    assert data.columns == {"size": "number", "zip": "category", "day": "date", "urgent": "category"}
    job = client.train(data, **QUICK)
    as_numbers = client.predict(job, frame.astype({"zip": int})).frame()
    assert list(as_numbers["confidence"]) == pytest.approx(list(job.predictions()["confidence"]), abs=1e-5)


def test_a_selection_is_filled_in_and_posted_as_a_frame(client):
    frame = pd.DataFrame({"size": sizes(), "ok": [True, False] * 3 + [None] * 34}, index=np.arange(100, 140))
    data = client.upload(frame, label_column=-1)
    asked = client.select(data, 6).frame()
    assert asked["label"].isna().all() and asked["audit"].dtype == bool
    asked["label"] = (frame.loc[asked["id"], "size"] < 3).to_numpy()
    with pytest.raises(fewlabel.Invalid, match="needs the columns id and label"):
        client.label(data, asked[["label"]][::-1])
    assert client.label(data, asked).labelled == 12
    given = data.labels()
    assert list(given["label"]) == list(frame.loc[given["id"], "size"] < 3)
    assert given["chosen"].sum() == (~asked["audit"]).sum() > 0
    assert data.label({np.int64(100): None}, rename={"true": "small"}).classes.keys() == {"small", "false"}
    assert data.labelled == 11


def test_a_file_is_uploaded_shared_listed_and_deleted(client, service, tmp_path, capsys):
    pl.DataFrame({"size": sizes(), "a, b": sizes() + 1, "c": sizes() * 2}).write_csv(file := tmp_path / "sizes.csv")
    quiet = fewlabel.Client(show="nothing")
    data = quiet.upload(str(file), ignore_columns=["a, b"])
    assert (data.name, data.rows, list(data.columns), capsys.readouterr().err) == ("sizes.csv", 40, ["size", "c"], "")
    client.share(data, "everyone", "labeller")
    assert data.members() == [{"name": "everyone", "role": "labeller"}]
    client.unshare(data.id, "everyone")
    assert list(data.labels().columns) == ["id", "label", "chosen"] and len(data.labels()) == 0
    assert data.members() == [] and data.id in [each.id for each in client.datasets()]
    data.delete()
    with pytest.raises(fewlabel.NotFound):
        data.refresh()


def test_each_kind_of_failure_has_its_error(client):
    with pytest.raises(fewlabel.Invalid, match="seed: unknown field"):
        client.train("iris", seed=1)
    for wrong in ("", "../jobs", pl.DataFrame({"a": [1]})):
        with pytest.raises(fewlabel.Invalid, match="is not an id"):
            client.delete(wrong)
    with pytest.raises(fewlabel.Denied):
        fewlabel.Client(token="wrong").jobs()
    with pytest.raises(fewlabel.WorkFailed, match="no such column") as failed:
        client.upload(pl.DataFrame({"size": sizes()}), label_column="topic")
    assert (failed.value.code, client.dataset(failed.value.id).state) == ("bad_data", "failed")

    job = client.train("iris", method="m2", epochs=100_000, seeds=range(2), wait=False)
    try:
        with pytest.raises(fewlabel.Conflict, match="has no model"):
            job.predictions()
    finally:
        client.cancel(job.id)
    with pytest.raises(fewlabel.WorkFailed, match="was cancelled"):
        job.wait()


def test_a_grid_needs_its_cell_named(client):
    job = client.train("wine", **QUICK, grid={"labels.budget": np.array([9, 60])})
    with pytest.raises(fewlabel.Invalid, match="`cell`, from 0 to 1"):
        job.model()
    assert (job.predictions(cell=0)["role"] == "labelled").sum() == 9


def test_every_field_that_the_client_declares_is_one_of_the_apis():
    for kind, view in {
        fewlabel.Dataset: labels.Relabelled,
        fewlabel.Job: jobs.JobView,
        fewlabel.Selection: selections.SelectionView,
        fewlabel.Prediction: predictions.PredictionView,
    }.items():
        assert kind.__annotations__.keys() <= view.model_fields.keys()
    assert ClientCell.__annotations__.keys() == CellResult.model_fields.keys()
    assert fewlabel.Results.__annotations__.keys() == results.Results.model_fields.keys()
    assert fewlabel.client.Reading.__annotations__.keys() == datasets.UploadForm.model_fields.keys() - {"file", "name"}


def test_the_client_has_the_services_version_and_needs_only_what_that_needs():
    service, sdk = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"] for folder in (ROOT, ROOT / "sdk")
    )
    assert fewlabel.__version__ == core.VERSION == service["version"]
    assert set(sdk["dependencies"]) <= set(service["dependencies"])


def test_importing_the_client_loads_no_library():
    loaded = subprocess.check_output([sys.executable, "-c", "import fewlabel, sys; print(*sys.modules)"], text=True)
    assert not set(loaded.split()) & {"core", "httpx2", "numpy", "pandas", "polars", "rich"}
