"""Keeps a state directory that this version made, for all later versions to open.

    python -m tests.formats.freeze

Run it for each release that changes what is stored. Never remake the file of an earlier release.
"""

import json
import shutil
import sqlite3
import tempfile
from pathlib import Path

from tests import samples
from tests.deployment import Deployment

LEARNERS = [
    {"method": ["propagation", "tsvm", "sssvad", "supervised"]},
    {"method": ["supervised"], "model": ["mlp"], "epochs": [5]},
    {"method": ["m2"], "epochs": [5], "latent_size": [2]},
]
TABLE = "name,size,colour,label\n" + "".join(
    f"row{row},{row % 3 + row / 100},{('red', 'blue')[row % 2]},{'abc'[row % 3] if row < 45 else ''}\n"
    for row in range(60)
)


def freeze(directory):
    with Deployment(directory, token="secret") as deployment:
        api = deployment.listen("serve")
        table = api.upload("table.csv", TABLE, id_column="name")["id"]
        images = api.upload("digits.zip", samples.digit_zip(40))["id"]
        selection = api.create("selections", json={"dataset": table, "budget": 5})["id"]
        api.ok("POST", f"/v1/datasets/{table}/labels", json={"labels": {"row59": "c"}})
        paths, runs = [f"/v1/selections/{selection}", f"/v1/datasets/{table}/labels"], {}
        for dataset, grid in {table: LEARNERS, images: None}.items():
            job, results = api.train(dataset=dataset, grid=grid, split={"policy": "holdout"})
            paths += [f"/v1/datasets/{dataset}", f"/v1/datasets/{dataset}/items", f"/v1/jobs/{job}/results"]
            paths += [f"/v1/jobs/{job}", f"/v1/jobs/{job}/runs", f"/v1/jobs/{job}/clusters"]
            runs |= {cell["model"]: dataset for cell in results["cells"]}
        unfinished = api.ok("POST", "/v1/jobs", json={"dataset": table, "method": "m2", "epochs": 20})["id"]
        api.ok("POST", f"/v1/jobs/{unfinished}/cancel")
        expected = {
            "responses": {path: api.read(path) for path in paths},
            "runs": {run: [dataset, api.rows(f"/v1/runs/{run}/predictions")] for run, dataset in runs.items()},
            "unfinished": unfinished,
        }
        version = api.read("/openapi.json")["info"]["version"]
        api.process.terminate()
        api.process.wait()
    (deployment.home / "expected.json").write_text(json.dumps(expected))
    sqlite3.connect(deployment.home / "fewlabel.db").executescript("VACUUM").connection.close()
    return shutil.make_archive(Path(__file__).with_name(version), "zip", deployment.home)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        print(freeze(Path(directory)))
