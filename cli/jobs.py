"""The commands that start, follow and stop jobs, and that list and delete what the server holds."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from cli import display
from cli.arguments import (
    AsJson,
    Assignments,
    Data,
    JobId,
    PredictionsOutput,
    an_id,
    assigned,
    connect,
    file_or_id,
    predictions_file,
    read_spec,
    reads_a_file,
    replacing,
    writable,
)
from cli.datasets import dataset_for
from cli.display import answer, document, outcome
from core.errors import Failure
from fewlabel import Client, Dataset, Job, Prediction, Selection
from fewlabel.client import kind_of, training_spec
from fewlabel.connection import Json, given, succeeded
from fewlabel.terminal import plain, remark

_LOST_WITH = {
    Job: ", with its results and models",
    Dataset: ", with its labels, selections and predictions",
    Selection: "",
    Prediction: ", with its scores",
}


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
    client, fields = connect(), assigned(read_spec(spec) if spec else {}, assignments)
    if dry_run:
        document(client.plan(fields))
    elif detach:
        job = client.run(fields, wait=False)
        outcome(as_json, job.json, job.id)
    else:
        _submit(client, fields, as_json)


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
    client, source = connect(), file_or_id(data)
    output = predictions_file(source, output)
    model = model and writable(model, source, output)
    spec = assigned(given({"method": method}), assignments)
    if "grid" in spec:
        raise Failure("A grid has no one model to predict with. Use `fewlabel run`, then `fewlabel download --cell`.")
    trained = _submit(client, training_spec(dataset_for(client, source, reading), spec), as_json).model()
    say = remark if as_json else answer
    with replacing(output):
        trained.download("predictions", output)
    say(f"Predictions: {output}")
    if model:
        say(f"Model: {trained.save(model)}")


def watch(job: JobId, as_json: AsJson = False) -> None:
    """Follow a job to its end, and print its results."""
    _watch(connect().job(job), as_json)


def cancel(
    job: Annotated[str, typer.Argument(callback=an_id, help="A job's or a prediction's id.")], as_json: AsJson = False
) -> None:
    """Stop a job or a prediction. A job's finished runs keep their results."""
    _show_state(connect().cancel(job), as_json)


def retry(
    job: Annotated[str, typer.Argument(callback=an_id, help="A job's or a dataset's id.")], as_json: AsJson = False
) -> None:
    """Queue a job's failed and cancelled runs again, or a dataset's import that was lost."""
    if job.startswith("ds_"):
        display.dataset(dataset := connect().dataset(job).retry().wait().json)
        outcome(as_json, dataset)
    else:
        _show_state(connect().job(job).retry(), as_json)


def _show_state(work: Job | Prediction, as_json: bool) -> None:
    runs = f" Runs: {display.run_counts(work.json)}." if isinstance(work, Job) else ""
    outcome(as_json, work.json, f"{work.id}: {work.state}.{runs}")


def _submit(client: Client, spec: Json, as_json: bool) -> Job:
    job = client.run(spec, wait=False)
    remark(f"Submitted {job.id}")
    _watch(job, as_json)
    return job


def _watch(job: Job, as_json: bool) -> None:
    try:
        follow_job(job, as_json)
    except KeyboardInterrupt:
        remark(f"The job goes on. `fewlabel watch {job.id}` follows it, and `fewlabel cancel {job.id}` stops it.")
        raise


def follow_job(job: Job, as_json: bool = False) -> None:
    """Wait for a job and print its results. Those of a job that failed are printed too, before it raises."""
    results = job.wait(check=False).results
    if as_json:
        document(job.json | {"results": results})
    else:
        display.results(results["cells"])
        if len(results["cells"]) == 1:
            display.weak_spots(job.clusters())
    succeeded(job.json)


def list_(
    kind: Annotated[
        Literal["jobs", "datasets", "predictions", "workers"], typer.Argument(help="What to list.")
    ] = "jobs",
    limit: Annotated[int, typer.Option(min=0, help="How many to show; 0 is all.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the newest jobs, datasets or predictions, or the live workers."""
    items = list(connect().http.items(f"/v1/{kind}", limit or None))
    if as_json:
        document(items)
    else:
        display.listing(kind, items)


def delete(
    id: Annotated[str, typer.Argument(callback=an_id, help="The id of a job, dataset, selection or prediction.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first, as it does on a terminal.")] = False,
    former_jobs: Annotated[
        bool, typer.Option("--former-jobs", help="Delete a dataset with the jobs of those it is no longer shared with.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Delete a job with its models, a dataset with its labels, a selection or a prediction, for good."""
    client, kind = connect(), kind_of(id)
    if sys.stdin.isatty() and not yes:
        name = client.http.get(f"{kind.route}/{id}").get("name")
        question = f"Delete the {kind.__name__.lower()} {repr(name) if name else id} for good{_LOST_WITH[kind]}?"
        typer.confirm(plain(question), abort=True, err=True)
    client.delete(id, former_jobs=former_jobs)
    outcome(as_json, {"deleted": id}, f"Deleted {id}.")
