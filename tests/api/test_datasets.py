"""Users' own data, from upload to predictions, on `fewlabel serve`."""

import csv
import io

import pytest
from PIL import Image

from tests.deployment import Deployment
from tests.samples import WINES, digit_zip, wine_sheet
from tests.servers import eventually


def hits(rows, truth):
    return sum(row["predicted"].removeprefix("'") == truth[row["id"]] for row in rows) / len(rows)


def refusal(response, status):
    assert response.status_code == status, response.text
    return response.json()["detail"]


def test_the_whole_loop_select_label_train_select_more_train_again(service):
    sheet, truth = wine_sheet(keep=lambda row: False)
    dataset = service.upload("wine.csv", sheet)
    id, labels = dataset["id"], f"/v1/datasets/{dataset['id']}/labels"
    assert (dataset["rows"], dataset["labelled"], len(dataset["columns"])) == (178, 0, 13)
    assert "no labels" in refusal(service.post("/v1/jobs", json={"dataset": id}), 422)

    first = service.create("selections", json={"dataset": id, "budget": 30})
    filled = io.StringIO()
    writer = csv.DictWriter(filled, ["id", "label", "audit"])
    writer.writeheader()
    writer.writerows(
        row | {"label": truth[row["id"]]} for row in service.rows(f"/v1/selections/{first['id']}", format="csv")
    )
    assert service.ok("POST", labels, content=filled.getvalue(), headers={"Content-Type": "text/csv"})["labelled"] == 30

    audit = {item["id"] for item in first["items"] if item["audit"]}
    assert len(audit) == 6
    assert {each["id"] for each in service.read(labels)["items"] if not each["chosen"]} == audit
    _, results = service.train(dataset=id)
    folds = [service.rows(f"/v1/runs/{run}/predictions") for run in results["cells"][0]["runs"]]
    assert {row["id"] for rows in folds for row in rows if row["role"] == "test"} == audit

    second = service.create("selections", json={"dataset": id, "budget": 10, "run": results["model"]})
    more = {item["id"]: truth[item["id"]] for item in second["items"]}
    assert service.ok("POST", labels, json={"labels": more})["labelled"] == 40
    rows = service.rows(f"/v1/runs/{service.train(dataset=id)[1]['model']}/predictions")
    assert [row["id"] for row in rows] == list(truth)
    assert list(rows[0])[:5] == ["id", "label", "predicted", "confidence", "role"]
    assert sum(row["role"] == "labelled" for row in rows) == 40
    assert hits([row for row in rows if row["role"] == "unlabelled"], truth) > 0.9


def test_with_only_chosen_labels_accuracy_is_null_and_the_notes_say_what_to_label(service):
    sheet, truth = wine_sheet(keep=lambda row: False)
    id = service.upload("wine.csv", sheet)["id"]
    items = service.create("selections", json={"dataset": id, "budget": 12, "audit_share": 0})["items"]
    service.ok("POST", f"/v1/datasets/{id}/labels", json={"labels": {each["id"]: truth[each["id"]] for each in items}})
    _, results = service.train(dataset=id)
    run = service.read(f"/v1/runs/{results['model']}")
    assert results["cells"][0]["accuracy"]["mean"] is run["metrics"]["accuracy"] is None
    assert "Label randomly drawn rows" in run["notes"][0]


@pytest.mark.parametrize("followed", [0, 1])
def test_an_abandoned_selection_does_not_decide_which_labels_were_chosen(service, followed):
    sheet, truth = wine_sheet(keep=lambda row: False)
    id = service.upload("wine.csv", sheet)["id"]
    both = [{"policy": "kmeans", "seed": 1}, {"policy": "random", "seed": 2}]
    items = [service.create("selections", json={"dataset": id, "budget": 80} | each) for each in both][followed][
        "items"
    ]
    service.ok("POST", f"/v1/datasets/{id}/labels", json={"labels": {each["id"]: truth[each["id"]] for each in items}})
    flags = {each["id"]: each["chosen"] for each in service.read(f"/v1/datasets/{id}/labels")["items"]}
    assert flags == {each["id"]: not each["audit"] for each in items}


def test_labels_are_versioned_and_a_job_keeps_the_version_it_started_with(service):
    id = service.upload("wine.csv", wine_sheet(keep=lambda row: row % 2 == 0)[0])["id"]
    labels = f"/v1/datasets/{id}/labels"
    job, _ = service.train(dataset=id, method="supervised", split={"policy": "holdout"})

    change = {"rename": {"007": "Grignolino"}, "labels": {"w000": None, "w001": " barolo ", "w002": 7}}
    changed = service.ok("POST", labels, json=change)
    assert changed["label_version"] == 2
    assert changed["classes"] == {"7": 1, "=NA()": 24, "Barolo": 29, "Grignolino": 35}
    assert service.read(labels, version=1, limit=1)["items"] == [{"id": "w000", "label": "Barolo", "chosen": False}]
    assert "'w999'" in refusal(service.post(labels, json={"labels": {"w003": "a", "w999": "b"}}), 422)

    # Our own CSV, formulas neutralised, reads back unchanged.
    exported = service.read(labels, format="csv").content
    assert b",=NA()" not in exported
    again = service.ok("POST", labels, files={"file": ("labels.csv", exported)})
    assert (again["label_version"], again["classes"]) == (3, changed["classes"])

    service.ok("POST", f"/v1/jobs/{job}/seeds", json={"seeds": [1]})
    later = service.read(f"/v1/jobs/{job}/results", wait=60)["cells"][0]["runs"][1]
    assert {each["class"] for each in service.read(f"/v1/runs/{later}")["metrics"]["per_class"]} == set(WINES)


def test_an_id_takes_its_label_whichever_way_its_accents_are_encoded(service):
    id = service.upload("cafes.csv", "id,size,label\ncaf\u00e9,1,\nbar,2,a\npub,3,b\n".encode())["id"]
    changed = service.ok("POST", f"/v1/datasets/{id}/labels", json={"labels": {"cafe\u0301": "a"}})
    assert changed["classes"] == {"a": 2, "b": 1}


def test_a_model_applies_to_another_upload_by_column_name_as_its_download_does(service, tmp_path):
    sheet, truth = wine_sheet(keep=lambda row: row % 4 == 0)
    run = service.train(dataset=service.upload("wine.csv", sheet)["id"])[1]["model"]
    mirrored = b"\n".join(b",".join(line.split(b",")[::-1]) for line in wine_sheet()[0].splitlines())
    prediction = service.create("predictions", json={"run": run, "dataset": service.upload("new.csv", mirrored)["id"]})
    rows = service.rows(f"/v1/predictions/{prediction['id']}/rows")
    own = service.rows(f"/v1/runs/{run}/predictions")
    assert [row["predicted"] for row in rows] == [row["predicted"] for row in own]
    untaught = [row for row in own if row["role"] != "labelled"]
    assert prediction["metrics"]["accuracy"] == hits(untaught, truth) > 0.9
    assert "45 of the 178 labelled rows taught this model" in prediction["notes"][0]

    (tmp_path / "model.zip").write_bytes(service.read(f"/v1/runs/{run}/model").content)
    (tmp_path / "new.csv").write_bytes(mirrored)
    assert service.deployment.command("predict", "model.zip", "new.csv", cwd=tmp_path).returncode == 0
    offline = csv.DictReader((tmp_path / "new-predictions.csv").read_text().splitlines())
    assert list(offline) == [row | {"role": "labelled"} for row in rows]

    assert "'images'" in refusal(service.post("/v1/predictions", json={"run": run, "dataset": "digits"}), 422)
    assert (
        "alcohol" in service.create("predictions", "failed", json={"run": run, "dataset": "iris"})["error"]["message"]
    )


def test_a_zip_keeps_its_file_names_and_its_loose_images_get_predictions(service):
    dataset = service.upload("digits.zip", digit_zip(), name="<b>digits</b>")
    assert (dataset["name"], dataset["kind"], dataset["rows"], dataset["labelled"]) == (
        "<b>digits</b>",
        "images",
        120,
        60,
    )
    path = f"/v1/datasets/{dataset['id']}/items"
    item = service.read(path, labelled=True, limit=1)["items"][0]
    assert item["id"].startswith(f"{item['label']}/")
    assert Image.open(io.BytesIO(service.read(f"{path}/{item['id']}/image").content)).size == (8, 8)
    rows = service.rows(f"/v1/runs/{service.train(dataset=dataset['id'])[1]['model']}/predictions")
    assert [row["predicted"] for row in rows if row["id"] in ("0.png", "2.png")] == ["zero", "two"]


def test_groups_from_a_column_never_straddle_a_split(service):
    lines = [f"{row // 4},{row // 4 % 2 + row % 4 / 9},skip,{row % 7},{'ab'[row // 4 % 2]}" for row in range(80)]
    sheet = "\n".join(["customer,x,memo,y,outcome", *lines]).encode()
    dataset = service.upload("a.csv", sheet, label_column="outcome", group_column="customer", ignore_columns="memo, y")
    assert dataset["columns"] == {"x": "number"}
    run = service.train(dataset=dataset["id"], split={"policy": "holdout"})[1]["model"]
    sides = {(int(row["id"]) // 4, row["role"]) for row in service.rows(f"/v1/runs/{run}/predictions")}
    assert (len(sides), {role for _, role in sides}) == (20, {"labelled", "test"})


@pytest.mark.parametrize(
    ("filename", "content"), [("a.zip", digit_zip()[:-99]), ("a.csv", bytes(range(256)))], ids=["zip", "csv"]
)
def test_a_file_that_cannot_be_read_fails_with_a_reason_and_leaves_no_file(service, filename, content):
    dataset = service.upload(filename, content, "failed")
    assert dataset["error"]["code"] == "bad_data"
    assert "failed" in refusal(service.post("/v1/jobs", json={"dataset": dataset["id"]}), 409)
    folder = service.deployment.home / "storage" / "datasets" / dataset["id"]
    eventually(lambda: not any(path.is_file() for path in folder.rglob("*")))


def test_an_empty_file_or_a_misspelt_field_is_refused_at_once(service):
    assert "empty" in refusal(service.post("/v1/datasets", files={"file": ("a.csv", b"")}), 422)
    misspelt = service.post("/v1/datasets", files={"file": ("a.csv", b"a\n1")}, data={"label_col": "a"})
    assert "label_col: unknown field; allowed: " in refusal(misspelt, 422)


def test_a_dataset_is_deleted_with_its_files_but_not_while_a_job_uses_it(service):
    id = service.upload("wine.csv", wine_sheet(keep=lambda row: row % 2)[0])["id"]
    job, _ = service.train(dataset=id, method="supervised")
    service.create("selections", json={"dataset": id, "budget": 3})
    assert job in refusal(service.delete(f"/v1/datasets/{id}"), 409)
    service.ok("DELETE", f"/v1/jobs/{job}")
    service.ok("DELETE", f"/v1/datasets/{id}")
    assert not (service.deployment.home / "storage" / "datasets" / id).exists()
    assert "built in" in refusal(service.delete("/v1/datasets/iris"), 409)


def test_a_built_in_dataset_shows_its_items_before_any_job_has_used_it(tmp_path):
    with Deployment(tmp_path) as deployment:
        page = deployment.listen("serve").read("/v1/datasets/iris/items", limit=1, cursor=149)
    assert page["next"] is None
    assert (page["items"][0]["label"], page["items"][0]["values"]["sepal length (cm)"]) == ("virginica", 5.9)
