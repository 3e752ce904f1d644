"""The compose file's own commands and environment, as local processes that share no disk."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from store import files
from store.settings import Settings
from tests import samples, servers
from tests.deployment import Deployment
from tests.servers import free_port, program

ROOT = Path(__file__).parents[1]
SECRETS = {"POSTGRES_PASSWORD": "p@ss/word", "FEWLABEL_TOKEN": "chosen"}


def compose(variables):
    command = [program("docker-compose"), "--env-file", os.devnull, "--profile", "gpu", "config", "--format", "json"]
    environment = {"PATH": os.environ["PATH"]} | variables
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("missing", SECRETS)
def test_there_is_no_default_secret(missing):
    refused = compose({name: value for name, value in SECRETS.items() if name != missing})
    assert refused.returncode and missing in refused.stderr


def test_only_the_api_is_published_and_every_service_is_checked_and_keeps_its_data_in_a_named_volume():
    services = json.loads(compose(SECRETS).stdout)["services"]
    assert [(name, port["host_ip"]) for name in services for port in services[name].get("ports", [])] == [
        ("api", "127.0.0.1")
    ]
    assert all(service["healthcheck"]["test"] for service in services.values())
    assert {volume["type"] for service in services.values() for volume in service.get("volumes", [])} == {"volume"}


def test_every_setting_that_names_no_place_reaches_every_process():
    places = {"home", "datasets", "url", "database_url", "broker_url", "token"}
    names = [f"FEWLABEL_{name.upper()}" for name in Settings.model_fields.keys() - places]
    given = dict.fromkeys([*names, "AWS_SESSION_TOKEN"], "set")
    services = json.loads(compose(SECRETS | given).stdout)["services"].values()
    assert all(given.items() <= service["environment"].items() for service in services if "build" in service)


def test_the_documented_profile_puts_the_gpu_worker_among_what_every_command_sees(tmp_path):
    (line,) = re.findall(r"echo (COMPOSE_PROFILES=\w+) >> .env", (ROOT / "docs/deployment.md").read_text())
    (file := tmp_path / ".env").write_text("\n".join([line, *map("=".join, SECRETS.items())]))
    command = [program("docker-compose"), "--env-file", file, "config", "--services"]
    assert "gpu-worker" in subprocess.check_output(command, cwd=ROOT, text=True).split()


def test_the_services_do_a_job_on_s3(tmp_path, postgres, minio):
    postgres.execute("CREATE ROLE fewlabel LOGIN")
    postgres.execute("CREATE DATABASE fewlabel OWNER fewlabel")
    port, config = free_port(), compose(SECRETS | minio.variables | {"FEWLABEL_STORAGE_URL": "s3://lab/compose"}).stdout
    with servers.Redis(tmp_path) as redis, Deployment(tmp_path, token=SECRETS["FEWLABEL_TOKEN"]) as deployment:
        for inside, here in {
            "@postgres/": f"@127.0.0.1:{postgres.port}/",
            "//redis:6379/": f"//127.0.0.1:{redis.port}/",
            '"0.0.0.0"': f'"127.0.0.1", "--port", "{port}"',
            ":8000/": f":{port}/",
        }.items():
            assert inside in config
            config = config.replace(inside, here)
        services = json.loads(config)["services"]

        def variables(name):
            given = {key: value for key, value in services[name]["environment"].items() if value}
            return given | {"FEWLABEL_HOME": str(tmp_path / f"disk-{name}")}

        def start(name):
            return deployment.start(*services[name]["command"], **variables(name))

        def healthy(name):
            _, executable, *arguments = services[name]["healthcheck"]["test"]
            command = [Path(sys.executable).with_name(executable), *arguments]
            environment = (
                os.environ | variables(name) | {"http_proxy": f"http://127.0.0.1:{free_port()}", "no_proxy": ""}
            )
            return subprocess.run(command, env=environment, capture_output=True).returncode == 0

        api = deployment.client(start("api"), port)
        assert (healthy("api"), healthy("worker")) == (True, False)
        start("quick-worker")
        dataset = api.upload("digits.zip", samples.digit_zip())["id"]
        assert healthy("quick-worker")
        job = api.ok("POST", "/v1/jobs", json={"dataset": dataset, "method": "supervised"})["id"]
        assert "--no-training" in api.read(f"/v1/jobs/{job}")["waiting"]

        trainer = start("worker")
        api.finish(f"/v1/jobs/{job}")
        trainer.terminate()
        assert trainer.wait(30) == 0
        run = api.read(f"/v1/jobs/{job}/results")["model"]
        prediction = api.create("predictions", json={"run": run, "dataset": dataset})["id"]
        predicted = [row["predicted"] for row in api.rows(f"/v1/predictions/{prediction}/rows")]
        assert predicted == [row["predicted"] for row in api.rows(f"/v1/runs/{run}/predictions")]
        assert "<svg" in api.read(f"/v1/jobs/{job}/report").text

        assert list((tmp_path / "disk-api").rglob("predictions.npz"))
        api.ok("DELETE", f"/v1/jobs/{job}")
        api.ok("DELETE", f"/v1/datasets/{dataset}")
        left = files.storage(Settings(home=tmp_path, storage_url="s3://lab/compose")).files()
        assert [file.name.partition("-")[0] for file in left] == ["service/database"]
