"""The commands that start, follow and stop jobs."""

from pathlib import Path
from typing import Annotated

import typer

from cli import display
from cli.arguments import (
    AsJson,
    Data,
    Job,
    PredictionsOutput,
    an_id,
    file_or_id,
    predictions_file,
    reads_a_file,
    replacing,
    writable,
)
from cli.client import Client, Json, given, succeeded
from cli.datasets import dataset_for
from cli.spec import Assignments, assigned, read_spec
from cli.terminal import answer, document, remark
from core.errors import Failure


def run(
    spec: Annotated[typer.FileBinaryRead | None, typer.Argument(help="A JSON file, or - for standard input.")] = None,
    assignments: Assignments = None,
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Print the job's id, and do not wait.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print the resolved spec and count runs.")] = False,
    as_json: AsJson = False,
) -> None:
    """Submit a job, follow it, and print its results."""
    if not (spec or assignments):
        raise typer.BadParameter("Give a spec file, or at least --set dataset=ID.")
    client, fields = Client.from_settings(), assigned(read_spec(spec) if spec else {}, assignments)
    if dry_run:
        document(client.post("/v1/jobs", fields, dry_run=True))
    elif not detach:
        _watch(client, _submit(client, fields), as_json)
    elif as_json:
        document(client.post("/v1/jobs", fields))
    else:
        answer(client.post("/v1/jobs", fields)["id"])


@reads_a_file
def train(
    data: Data,
    output: PredictionsOutput = None,
    model: Annotated[Path | None, typer.Option(dir_okay=False, help="Also save the model here.")] = None,
    method: Annotated[str | None, typer.Option(help="A method other than the default.")] = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
    *,
    reading: Json,
) -> None:
    """From partly labelled data to a prediction for every row."""
    client, source = Client.from_settings(), file_or_id(data)
    output = predictions_file(source, output)
    model = model and writable(model, source, output)
    # Accuracy comes from the held-out rows; the predictions should still learn from every label.
    spec = assigned(given({"method": method, "split": {"refit": True}}), assignments)
    if "grid" in spec:
        raise Failure("A grid has no one model to predict with. Use `fewlabel run`, then `fewlabel download --cell`.")
    dataset = dataset_for(client, source, **reading)
    job = _submit(client, {"dataset": dataset["id"], "name": dataset["name"]} | spec)
    trained = _watch(client, job, as_json)["model"]
    say = remark if as_json else answer
    with replacing(output):
        output.write_bytes(client.read(f"/v1/runs/{trained}/predictions"))
    say(f"Predictions: {output}")
    if model:
        model.write_bytes(client.read(f"/v1/runs/{trained}/model"))
        say(f"Model: {model}")


def watch(job: Job, as_json: AsJson = False) -> None:
    """Follow a job to its end, and print its results."""
    _watch(Client.from_settings(), job, as_json)


def cancel(
    job: Annotated[str, typer.Argument(callback=an_id, help="A job's or a prediction's id.")], as_json: AsJson = False
) -> None:
    """Stop a job or a prediction. A job's finished runs keep their results."""
    _change(job, "cancel", as_json)


def retry(
    job: Annotated[str, typer.Argument(callback=an_id, help="A job's or a dataset's id.")], as_json: AsJson = False
) -> None:
    """Queue a job's failed and cancelled runs again, or a dataset's import that was lost."""
    if not job.startswith("ds_"):
        _change(job, "retry", as_json)
        return
    client = Client.from_settings()
    client.post(f"/v1/datasets/{job}/retry")
    dataset = dataset_for(client, job)
    display.dataset(dataset)
    if as_json:
        document(dataset)


def _change(job: str, action: str, as_json: bool) -> None:
    kind = "predictions" if job.startswith("pred_") and action == "cancel" else "jobs"
    changed = Client.from_settings().post(f"/v1/{kind}/{job}/{action}")
    if as_json:
        document(changed)
    else:
        runs = f" Runs: {display.run_counts(changed)}." if kind == "jobs" else ""
        answer(f"{job}: {changed['state']}.{runs}")


def _submit(client: Client, spec: Json) -> str:
    job = client.post("/v1/jobs", spec)["id"]
    remark(f"Submitted {job}")
    return job


def _watch(client: Client, id: str, as_json: bool) -> Json:
    try:
        return follow_job(client, id, as_json)
    except KeyboardInterrupt:
        remark(f"The job goes on. `fewlabel watch {id}` follows it, and `fewlabel cancel {id}` stops it.")
        raise


def follow_job(client: Client, id: str, as_json: bool = False) -> Json:
    """Wait for a job, print its results and give them. Those of a job that failed are printed too, before it raises."""
    path = f"/v1/jobs/{id}"
    job, results = client.follow(path, "Training"), client.get(f"{path}/results")
    if as_json:
        document(job | {"results": results})
    else:
        display.results(results["cells"])
        if len(results["cells"]) == 1:
            display.weak_spots(client.items(f"{path}/clusters"))
    succeeded(job)
    return results
