"""The shell blocks of the manual, run as a reader would run them, against a real server and on small files."""

import csv
import re
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from tests.deployment import FEWLABEL
from tests.manual import ROOT, blocks, sections
from tests.samples import wine_sheet
from tests.servers import program

WAYS = {"cli": "With the command line", "curl": "With curl"}
# The only changes to what the pages say: less data and less training.
SHORTER = {
    '"dataset": "mnist"': '"dataset": "digits", "epochs": 1',
    '"seeds": [0, 1, 2]': '"seeds": [0, 1]',
    '"method": "dann"': '"method": "dann", "epochs": 10',
    "--set method=dann": "--set method=dann --set epochs=10",
}
# Stands in for the reader, who knows an image's class. Here it starts the file's name.
EDITOR = r"""#!/bin/sh
sed -E 's/^(([a-z]+)-[0-9]+\.png),,/\1,\2,/' "$1" > "$1.new" && mv "$1.new" "$1"
"""

each_way = pytest.mark.parametrize("way", WAYS)


@pytest.fixture
def shell(service, tmp_path, monkeypatch):
    """Runs blocks in an empty folder, stopping at the first failure, and gives all that they printed."""
    monkeypatch.chdir(tmp_path)
    program("curl"), program("jq")
    Path("editor").write_text(EDITOR)
    Path("editor").chmod(0o755)
    deployment = service.deployment
    here = {
        ".venv/bin/": "",
        "http://127.0.0.1:8000": deployment.environment["FEWLABEL_URL"],
        "~/.fewlabel": str(deployment.home),
    }
    path = f"{Path(FEWLABEL).parent}:{deployment.environment['PATH']}"

    def run(script):
        for written, meant in (here | SHORTER).items():
            script = script.replace(written, meant)
        environment = deployment.environment | {"PATH": path, "EDITOR": "./editor"}
        command = ["bash", "-euo", "pipefail", "-c", f"exec 2>&1\n{script}"]
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, timeout=300)
        assert done.returncode == 0, done.stdout
        return done.stdout

    return run


def workflow(name, way):
    """The page's blocks, without those of the other way."""
    pages = (sections(ROOT / "docs/workflows.md"), sections(ROOT / f"docs/workflows/{name}.md"))
    other = set(WAYS.values()) - {WAYS[way]}
    return "".join(block for page in pages for title in page if title not in other for block in blocks(page[title]))


def camera(name, rows, *, labelled=False, contrast=15, fog=0):
    """A zip of three digits. They are small and grey, so they need no pretrained network."""
    bunch = load_digits(n_class=3)
    with zipfile.ZipFile(name, "w") as archive:
        for row in rows:
            digit = ("zero", "one", "two")[bunch.target[row]]
            with archive.open(f"{digit}/{row}.png" if labelled else f"{digit}-{row}.png", "w") as member:
                Image.fromarray((bunch.images[row] * contrast + fog).astype(np.uint8)).save(member, "PNG")


def rows_of(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def share_right(name):
    return np.mean([row["id"].startswith(row["predicted"]) for row in rows_of(name)])


@each_way
def test_a_spreadsheet_gets_its_blanks_filled_in_and_an_interval(shell, way):
    sheet, truth = wine_sheet(keep=lambda row: row % 5 == 0)
    Path("customers.csv").write_bytes(sheet.replace(b",label\n", b",segment\n"))
    printed = shell(workflow("spreadsheet", way))
    assert (
        np.mean([row["predicted"].lstrip("'") == truth[row["id"]] for row in rows_of("customers-predictions.csv")])
        > 0.85
    )
    assert re.search(r'\d% to \d|"accuracy_interval": \[', printed)


@each_way
def test_fifty_chosen_labels_give_predictions_and_a_model(shell, way):
    camera("photos.zip", range(120))
    camera("more-photos.zip", range(120, 150))
    shell(workflow("photos", way))
    assert sum(row["role"] == "labelled" for row in rows_of("predictions.csv")) == 50
    assert share_right("predictions.csv") > 0.9
    assert zipfile.is_zipfile("model.zip")
    assert way == "curl" or share_right("more-predictions.csv") > 0.8


@each_way
def test_a_new_camera_gets_a_distance_and_two_models_to_compare(shell, way):
    camera("old-camera.zip", range(90), labelled=True)
    camera("new-camera.zip", range(90, 150), contrast=8, fog=60)
    printed = shell(workflow("new-camera", way))
    assert re.search(r'(Distance from the training data|"proxy_a_distance"): \d', printed)
    assert len(re.findall(r'(Accuracy on the labelled rows|"accuracy"): \d', printed)) == 2
    assert len(rows_of("plain.csv")) == len(rows_of("adapted.csv")) == 60


@each_way
def test_the_weakest_cluster_comes_with_pictures_and_a_report(shell, service, way):
    camera("parts.zip", range(90), labelled=True)
    address = shell(workflow("weak-spots", way)).splitlines()[-1]
    assert {Image.open(picture).size for picture in Path().rglob("*.png")} == {(8, 8)}
    assert "text/html" in service.get(address).headers["content-type"]


@each_way
def test_a_grid_becomes_a_latex_table_with_mean_and_spread(shell, way):
    shell(workflow("table", way))
    table = Path("table.tex").read_text()
    assert re.search(r"normal.* & .*cauchy", table)
    assert re.findall(r"^(\w+)(?: & .*\d.*\\pm.*){2}", table, re.MULTILINE) == ["kl", "hellinger"]


def test_a_refused_request_shows_the_reader_why(shell):
    functions = "".join(blocks((ROOT / "docs/workflows.md").read_text()))
    printed = shell(functions + """JOB=$(start /jobs --json '{"dataset": "irs"}') || echo "Refused: [$JOB]" """)
    assert "there is no dataset 'irs'" in printed
    assert "Refused: []" in printed


def test_the_readmes_job_succeeds_and_its_command_predicts(shell, service):
    """`make` aside, which installs, and has the demo and the server that other tests start."""
    submit, train = (block for block in blocks((ROOT / "README.md").read_text()) if not block.startswith("make"))
    service.finish("/v1/jobs/" + re.search(r"job_\w+", shell(submit))[0])
    Path("customers.csv").write_bytes(wine_sheet(keep=lambda row: row % 5 == 0)[0])
    shell(train)
    assert len(rows_of("customers-predictions.csv")) == 178


def test_the_examples_of_the_command_line_page_run(shell):
    assert re.search(r"\n0\.\d+\n0\.\d+\n$", shell("".join(blocks((ROOT / "docs/cli.md").read_text()))))
