"""Each failure has its exit code and a message. In this process, one with a traceback would fail its test."""

import os
import signal
import sqlite3
import subprocess
from contextlib import closing
from functools import partial
from pathlib import Path

import httpx2
import pytest

from api.routes.service import WorkerView
from fewlabel import Unreachable
from fewlabel.connection import Connection
from tests.deployment import FEWLABEL, Deployment
from tests.servers import eventually, free_port


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (b'{"dataset": "iris", "seed": 1}', "Error: seed: unknown field"),
        (b'{"dataset": "iris", "alpha": NaN}', "Error: alpha: "),
        (b'{"dataset": "iris",}', "Error: spec.json is not valid JSON"),
        (b"\xff\xd8\xff", "Error: spec.json is not valid JSON"),
        (b"[]", "Error: spec.json must hold a JSON object"),
    ],
)
def test_a_bad_spec_exits_with_1_and_the_reason(fewlabel, spec, message):
    Path("spec.json").write_bytes(spec)
    done = fewlabel("run", "spec.json", "--json", code=1)
    assert done.err.startswith(message)
    assert not done.out


def test_a_failed_job_exits_with_1_and_still_prints_its_json(fewlabel):
    Path("spec.json").write_text('{"dataset": "iris", "method": "m2", "split": {"policy": "holdout"}}')
    done = fewlabel("run", "spec.json", "--set", "learning_rate=1e6", "--json", code=1)
    assert done.json["error"]["code"] == "diverged"
    assert done.json["error"]["message"] in done.err


def test_a_jobs_traceback_is_that_of_the_run_that_met_a_fault(command_line, idle):
    fewlabel = command_line(idle.deployment)
    job = fewlabel("run", "-s", "dataset=iris", "--detach").out.strip()
    assert "No run" in fewlabel("download", "traceback", job, code=1).err
    third = idle.read(f"/v1/jobs/{job}/runs")["items"][2]["id"]
    fault = "state = 'failed', error_code = 'internal_error', error_message = 'A fault.', traceback = 'KeyError'"
    with closing(sqlite3.connect(idle.deployment.home / "fewlabel.db")) as database, database:
        database.execute(f"UPDATE tasks SET {fault} WHERE id = ?", [third])
    assert Path(fewlabel("download", "traceback", job).out.strip()).read_text() == "KeyError"


@pytest.mark.parametrize(
    "arguments",
    [
        ["run"],
        ["run", "--set", "dataset"],
        ["watch", ""],
        ["delete", "../jobs"],
        ["train", "missing.csv"],
        ["train", "iris", "--label-column", "species"],
        ["results", "job_1", "--format", "csv", "--json"],
    ],
)
def test_a_wrong_command_line_exits_with_2(fewlabel, arguments):
    fewlabel(*arguments, code=2)


def test_a_data_file_in_the_wrong_place_leads_to_the_command_that_takes_it(fewlabel):
    Path("a.csv").write_text("x,label\n")
    assert "fewlabel train" in fewlabel("run", "a.csv", code=1).err
    assert "is a file" in fewlabel("run", "--set", "dataset=a.csv", code=2).err
    assert "is a file" in fewlabel("select", "a.csv", "--budget", 5, code=2).err


def test_a_server_that_is_down_exits_with_3(command_line, tmp_path):
    fewlabel = command_line(Deployment(tmp_path, url=f"http://127.0.0.1:{free_port()}"))
    assert "Start `fewlabel serve`" in fewlabel("watch", "job_1", code=3).err


def test_a_wrong_token_exits_with_4_even_in_the_middle_of_an_upload(fewlabel, monkeypatch):
    monkeypatch.setenv("FEWLABEL_TOKEN", "wrong")
    Path("large.csv").write_bytes(bytes(20_000_000))
    assert "token" in fewlabel("upload", "large.csv", code=4).err


def test_a_wrong_setting_is_named(command_line, service, tmp_path):
    for url in ("http://127.0.0.1:port", str(service.base_url).removeprefix("http://"), f"{service.base_url}/docs?"):
        assert "FEWLABEL_URL" in command_line(Deployment(tmp_path, url=url))("list", code=1).err
    assert Deployment(tmp_path).command("worker", "--device", "tpu").stderr.startswith("Error: There is no device")
    done = Deployment(tmp_path, lease_seconds="soon").command("migrate")
    assert (done.returncode, done.stderr.split(":")[:2]) == (1, ["Error", " FEWLABEL_LEASE_SECONDS"])
    assert command_line(Deployment(tmp_path, token="two words"))("list", code=1).err.startswith("Error: FEWLABEL_TOKEN")


def test_a_waiting_job_says_why_and_ctrl_c_leaves_it_queued(idle):
    command = [FEWLABEL, "run", "--set", "dataset=iris"]
    with subprocess.Popen(command, env=idle.deployment.environment, stderr=subprocess.PIPE, text=True) as process:
        job, reason = process.stderr.readline().split()[-1], process.stderr.readline()
        process.send_signal(signal.SIGINT)
        farewell = process.stderr.read()
    assert reason.startswith("Waiting: ")
    assert (process.returncode, farewell.count("\n")) == (130, 1)
    assert f"fewlabel cancel {job}" in farewell
    assert idle.read(f"/v1/jobs/{job}")["state"] == "queued"


def test_watching_outlasts_an_outage_but_not_for_ever(monkeypatch):
    def follow(*answers):
        script = iter(answers)
        transport = httpx2.MockTransport(lambda request: next(script))
        monkeypatch.setattr(httpx2, "HTTPTransport", lambda: transport)
        return Connection("http://127.0.0.1", None).follow("/v1/jobs/job_1", "Training")

    def job(state):
        return httpx2.Response(200, json={"id": "job_1", "state": state, "progress": 0, "waiting": None})

    monkeypatch.setattr("fewlabel.connection._POLL_SECONDS", 0)
    assert follow(job("running"), httpx2.Response(503), job("succeeded"))["state"] == "succeeded"
    monkeypatch.setattr("fewlabel.connection._PATIENCE_SECONDS", -1)
    with pytest.raises(Unreachable, match="its id is job_1"):
        follow(job("running"), httpx2.Response(503))


@pytest.fixture
def waits(monkeypatch):
    """Makes an upload, and gives what it said while it waited. Each remark sets off `then`."""

    def upload(fewlabel, then, code=0):
        said = []
        monkeypatch.setattr("fewlabel.connection._QUIET_SECONDS", -1)
        monkeypatch.setattr("fewlabel.connection.remark", lambda text: (said.append(text), then()))
        Path("table.csv").write_text("size,label\n" + "1,a\n2,b\n" * 5)
        fewlabel("upload", "table.csv", code=code)
        return said

    return upload


def test_queued_work_says_that_it_lacks_a_worker(idle, command_line, waits):
    def ctrl_c():
        raise KeyboardInterrupt

    assert waits(command_line(idle.deployment), ctrl_c, code=130) == ["Waiting: No worker is running."]


def test_queued_work_says_that_the_worker_is_busy_and_goes_on_once_it_is_free(fewlabel, service, waits):
    spec = {"dataset": "iris", "method": "m2", "epochs": 100_000}
    job = f"/v1/jobs/{service.ok('POST', '/v1/jobs', json=spec)['id']}"
    cancel = partial(service.post, f"{job}/cancel")
    try:
        eventually(lambda: service.read(job)["state"] == "running")
        said = waits(fewlabel, cancel)
    finally:
        cancel()
    assert said[0].startswith("Waiting: Every worker is busy") and said[-1] == "The wait is over."


def test_queued_work_says_nothing_while_one_worker_is_free(monkeypatch, capsys):
    states = iter(["queued", "queued", "succeeded"])
    workers = [WorkerView.model_construct(busy=busy).model_dump() for busy in (True, False)]

    def serve(request):
        if request.url.path == "/v1/workers":
            return httpx2.Response(200, json={"items": workers, "next": None})
        return httpx2.Response(200, json={"state": next(states), "progress": 0})

    monkeypatch.setattr(httpx2, "HTTPTransport", lambda: httpx2.MockTransport(serve))
    monkeypatch.setattr("fewlabel.connection._QUIET_SECONDS", -1)
    Connection("http://127.0.0.1", None).follow("/v1/selections/sel_1", "Choosing")
    assert not capsys.readouterr().err


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_ends_the_command_quietly(service, options):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        command = [FEWLABEL, "list", "datasets", *options]
        done = subprocess.run(command, env=service.deployment.environment, stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (1, b"")
