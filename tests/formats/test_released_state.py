"""What each release stored opens whole, and its models predict what they did."""

import json
import shutil
from pathlib import Path

import pytest

from tests.deployment import Deployment


def holds(now, then):
    """Whether `now` is `then`, with perhaps more fields."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    if isinstance(then, str) and then.endswith(" Label more of them."):  # Advice is not stored, and has changed.
        return now.startswith(then.removesuffix("Label more of them."))
    return now == (pytest.approx(then) if isinstance(then, float) else then)


def scores(rows):
    return [float(value) for row in rows for name, value in row.items() if name.startswith("score_")]


@pytest.mark.parametrize("archive", sorted(Path(__file__).parent.glob("*.zip")), ids=lambda path: path.stem)
def test_a_released_state_directory_opens_and_predicts(archive, tmp_path):
    with Deployment(tmp_path, token="secret") as deployment:
        shutil.unpack_archive(archive, deployment.home)
        expected = json.loads((deployment.home / "expected.json").read_text())
        api = deployment.listen("serve")
        for run, (dataset, rows) in expected["runs"].items():
            assert api.rows(f"/v1/runs/{run}/predictions") == rows
            prediction = api.create("predictions", json={"run": run, "dataset": dataset})["id"]
            assert scores(api.rows(f"/v1/predictions/{prediction}/rows")) == pytest.approx(scores(rows), abs=1e-4)
            assert len(api.rows(f"/v1/runs/{run}/split")) == len(rows)
            api.read(f"/v1/jobs/{api.read(f'/v1/runs/{run}')['job']}/report")
        for path, then in expected["responses"].items():
            assert holds(api.read(path), then), path
        api.ok("POST", f"/v1/jobs/{expected['unfinished']}/retry")
        api.finish(f"/v1/jobs/{expected['unfinished']}")
