"""`fewlabel serve` with its database and its files on one small disk: a tmpfs in a mount namespace of its own."""

import io
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from tests import deployment
from tests.servers import eventually, program

SMALL = {"dataset": "iris", "method": "supervised", "split": {"policy": "holdout"}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("disk")
    (home := directory / "home").mkdir()
    mounted = f'{program("unshare")} -rm sh -c \'mount -t tmpfs -o size=80m disk "$0" && exec "$@"\' {home}'
    if subprocess.run(f"{mounted} true", shell=True).returncode:
        pytest.skip("this machine lets no user mount a tmpfs")
    (script := directory / "fewlabel").write_text(f'#!/bin/sh\nexec {mounted} {deployment.FEWLABEL} "$@"\n')
    script.chmod(0o700)
    with pytest.MonkeyPatch.context() as patch, deployment.Deployment(directory, token="secret") as service:
        patch.setattr(deployment, "FEWLABEL", script)
        api = service.listen("serve")
        api.disk = Path(f"/proc/{api.process.pid}/root{home}")
        api.train(**SMALL)
        yield api


@pytest.fixture
def api(server):
    yield server
    leave_free(server, None)


def leave_free(api, megabytes):
    (filler := api.disk / "filler").unlink(missing_ok=True)
    if megabytes is not None:
        with filler.open("wb", buffering=0) as file, suppress(OSError):
            file.write(bytes(shutil.disk_usage(api.disk).free - megabytes * 10**6))


def arrays(rows, columns):
    """An upload that is far smaller than what is stored of it."""
    y = np.arange(rows) % 2
    x = np.resize(np.random.default_rng(0).random(1001, np.float32), (rows, columns))
    np.savez_compressed(file := io.BytesIO(), x=x, y=y)
    return file.getvalue()


def test_a_result_of_10_mb_with_7_mb_free_costs_one_loss_and_a_pause(api):
    spec = SMALL | {"dataset": api.upload("wide.npz", arrays(20, 10_000))["id"], "model": "mlp", "epochs": 1}
    leave_free(api, 7)
    job = api.ok("POST", "/v1/jobs", json=spec)["id"]
    eventually(lambda: "MB, as a run needs" in str(api.read(f"/v1/jobs/{job}")["waiting"]))
    leave_free(api, None)
    api.finish(f"/v1/jobs/{job}")
    assert "fewlabel_task_losses 1.0" in api.get("/metrics").text
    api.ok("DELETE", f"/v1/jobs/{job}")


def test_an_import_that_lacks_room_names_the_disk_and_can_be_retried(api):
    leave_free(api, 7)
    dataset = api.upload("large.npz", arrays(1500, 1000), "failed")
    assert "disk" in dataset["error"]["message"]
    leave_free(api, None)
    api.ok("POST", f"/v1/datasets/{dataset['id']}/retry")
    api.finish(f"/v1/datasets/{dataset['id']}")
    api.ok("DELETE", f"/v1/datasets/{dataset['id']}")


def test_a_disk_without_a_free_byte_is_named_and_deleting_a_job_frees_it(api):
    job, _ = api.train(**SMALL)
    eventually((api.disk / "fewlabel.db-reserve").exists)
    leave_free(api, 0)
    # SQLite's log has room of its own for a while.
    nowhere = SMALL | {"device": "cuda", "seeds": list(range(1000))}
    refused = eventually(lambda: (answer := api.post("/v1/jobs", json=nowhere)).is_error and answer)
    assert (refused.status_code, "disk is full" in refused.text) == (503, True)
    eventually(lambda: api.post("/v1/jobs", json=nowhere | {"seeds": [0]}).is_error)
    api.ok("DELETE", f"/v1/jobs/{job}")
    assert not (api.disk / "storage" / "jobs" / job).exists()
