import csv
import json
import re

from tests.deployment import Deployment
from tests.samples import wine_sheet
from tests.servers import free_port


def test_run_prints_a_table_of_results(service):
    spec = {"dataset": "wine", "method": "supervised", "labels": {"policy": "stratified"}, "seeds": [0, 1]}
    done = service.deployment.command("run", "-", input=json.dumps(spec | {"grid": {"labels.budget": [6, 60]}}))
    assert done.returncode == 0, done.stderr
    assert re.findall(r"^ +(\d+) +\d+\.\d% ± ", done.stdout, re.MULTILINE) == ["6", "60"]


def test_a_refused_spec_exits_with_the_reason_and_no_traceback(service):
    done = service.deployment.command("run", "-", input='{"dataset": "iris", "seed": 1}')
    assert done.returncode == 1
    assert done.stderr.startswith("Error: seed: unknown field")


def test_upload_prints_only_the_id(service, tmp_path):
    (tmp_path / "wine.csv").write_bytes(wine_sheet()[0])
    done = service.deployment.command("upload", tmp_path / "wine.csv", "--ignore-columns", "ash,hue")
    assert len(service.read(f"/v1/datasets/{done.stdout.strip()}")["columns"]) == 11


def test_train_goes_from_a_file_to_predictions_that_use_every_label(service, tmp_path):
    sheet, truth = wine_sheet(keep=lambda row: row % 5 == 0)
    (tmp_path / "wine.csv").write_bytes(sheet)
    done = service.deployment.command("train", "wine.csv", "--model", "model.zip", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    rows = list(csv.DictReader((tmp_path / "wine-predictions.csv").read_text("utf-8-sig").splitlines()))
    assert [row["id"] for row in rows] == list(truth)
    assert sum(row["role"] == "labelled" for row in rows) == 36
    assert (tmp_path / "model.zip").read_bytes().startswith(b"PK")
    assert "overwrite" in service.deployment.command("train", "wine.csv", "-o", "wine.csv", cwd=tmp_path).stderr


def test_without_a_server_or_with_a_wrong_setting_the_message_says_what_to_do(tmp_path):
    nobody = Deployment(tmp_path, url=f"http://127.0.0.1:{free_port()}")
    assert "Start `fewlabel serve`" in nobody.command("run", "-", input="{}").stderr
    assert nobody.command("worker", "--device", "tpu").stderr.startswith("Error: There is no device 'tpu'")
    assert (
        Deployment(tmp_path, lease_seconds="soon").command("serve").stderr.startswith("Error: FEWLABEL_LEASE_SECONDS")
    )


def test_the_demo_trains_m2_and_shows_the_weakest_clusters(tmp_path):
    done = Deployment(tmp_path, database_url="not used").command("demo", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert float(re.search(r"(\d+\.\d)%", done.stdout)[1]) > 80
    assert "Weakest clusters" in done.stdout
