"""Schemathesis, seeded, against the OpenAPI document of a real server on Postgres."""

import subprocess
import sys
from pathlib import Path

from tests.deployment import Deployment

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def fuzz(directory, database_url, examples, seed):
    """Real ids are among the values, so that full responses are checked too, and not only 404s."""
    with Deployment(directory, database_url=database_url) as deployment:
        api, worker = deployment.listen("api"), deployment.start("worker")
        rows = "".join(f"{row % 7},{row % 2},{'ab'[row % 2] if row < 40 else ''}\n" for row in range(60))
        dataset = api.upload("rows.csv", f"x,y,label\n{rows}")["id"]
        job, results = api.train(dataset=dataset, method="m2", epochs=2, split={"policy": "holdout"})
        known = {
            "jobs": job,
            "runs": results["model"],
            "datasets": dataset,
            "selections": api.create("selections", json={"dataset": dataset, "budget": 5})["id"],
            "predictions": api.create("predictions", json={"run": results["model"], "dataset": dataset})["id"],
        }
        # What the fuzzer submits must stay queued: it may ask for days of work, or for downloads.
        worker.terminate()
        worker.wait()
        (directory / "schemathesis.toml").write_text(
            "[parameters]\nwait = 0\n"
            + "".join(
                f'[[operations]]\ninclude-path-regex = "^/v1/{kind}/"\nexclude-method = "DELETE"\n'
                f'parameters = {{ "path.id" = "{id}", "query.wait" = 0 }}\n'
                for kind, id in known.items()
            )
        )
        command = [
            Path(sys.executable).with_name("schemathesis"),
            *("run", f"{api.base_url}/openapi.json", "--header", f"Authorization: {api.headers['Authorization']}"),
            *("--checks", CHECKS, "--phases", "examples,fuzzing", "--seed", str(seed), "--max-examples", str(examples)),
            # An event stream on a queued job never ends, and a delete would take the real ids away.
            *("--exclude-path-regex", "/events$", "--generation-database", "none", "--suppress-health-check", "all"),
        ]
        return subprocess.run(command, cwd=directory, capture_output=True, text=True)


def test_no_request_meets_a_server_error_or_a_response_that_breaks_its_schema(tmp_path, postgres):
    result = fuzz(tmp_path, postgres.new_database(), examples=10, seed=1)
    assert result.returncode == 0, result.stdout + result.stderr
