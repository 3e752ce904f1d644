"""The commands that fetch what a job made, and apply its model."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal
from urllib.parse import quote

import typer

from cli import display
from cli.arguments import (
    AsJson,
    Cell,
    Data,
    JobId,
    PredictionsOutput,
    an_id,
    connect,
    file_or_id,
    predictions_file,
    reads_a_file,
    replacing,
    writable,
)
from cli.datasets import dataset_for
from cli.display import document, outcome
from core.errors import Failure
from fewlabel import Job, Model
from fewlabel.client import kind_of
from fewlabel.connection import Json, given
from fewlabel.terminal import remark

_FILES = {"model": "model.zip", "predictions": "predictions.csv", "split": "split.csv", "traceback": "traceback.txt"}


def results(
    job: JobId,
    format: Annotated[Literal["csv", "markdown", "latex"] | None, typer.Option(help="Print a table to export.")] = None,
    rows: Annotated[str | None, typer.Option(help="The grid fields for the rows, with commas between.")] = None,
    columns: Annotated[str | None, typer.Option(help="The grid fields for the columns.")] = None,
    metric: Annotated[str | None, typer.Option(help="A figure to export in place of accuracy.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a job's results so far, or export them."""
    export = given({"format": format, "rows": rows, "columns": columns, "metric": metric})
    if export and as_json:
        raise typer.BadParameter(f"--json cannot be combined with --{next(iter(export))}.")
    found = connect().job(job)
    if export:
        typer.echo(found.export(**export).encode(), nl=False)
    elif as_json:
        document(found.results)
    else:
        display.results(found.results["cells"])
    if found.state != "succeeded":
        display.notes([f"These results are partial: the job's state is '{found.state}'."])


def clusters(
    job: JobId,
    cell: Cell = None,
    limit: Annotated[int, typer.Option(min=0, help="How many to show; 0 is all.")] = 10,
    pictures: Annotated[
        Path | None, typer.Option(file_okay=False, help="Save each one's example images in this folder.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the kinds of input on which a job's model does worst."""
    tested = connect().job(job)
    if not (weakest := tested.clusters(cell, limit or None)):
        raise Failure(f"{job} has no tested clusters. `fewlabel watch {job}` waits for them, or says why.")
    if pictures:
        _save_pictures(tested.client.model(tested.cell(cell)["runs"][0]), weakest, pictures)
    if as_json:
        document(weakest)
    else:
        display.clusters(weakest)


def _save_pictures(model: Model, weakest: Sequence[Json], folder: Path) -> None:
    """Files are named by cluster and rank, never by users' text."""
    for cluster in weakest:
        for rank, item in enumerate(cluster["examples"], 1):
            image = model.client.http.read(f"/v1/datasets/{model.scored_dataset}/items/{quote(item, safe='')}/image")
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"cluster-{cluster['cluster']}-{rank}.png").write_bytes(image)
    remark(f"Pictures: {folder}")


def download(
    part: Annotated[Literal["model", "predictions", "split", "traceback"], typer.Argument(help="What to download.")],
    id: Annotated[str, typer.Argument(callback=an_id, help="A job's id, or a run's.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", dir_okay=False, help="By default ID-model.zip, and so on.")
    ] = None,
    cell: Cell = None,
    as_json: AsJson = False,
) -> None:
    """Save a model, its predictions or its split, or the traceback of a fault."""
    client, output = connect(), writable(output or Path(f"{id}-{_FILES[part]}"))
    run = _run_with(part, client.job(id), cell) if kind_of(id) is Job else id
    client.model(run).download(part, output)
    outcome(as_json, {"run": run, "file": str(output)}, str(output))


def _run_with(part: str, job: Job, cell: int | None) -> str:
    match part:
        case "traceback":
            for run in job.client.http.items(f"{job.path}/runs"):
                if run["error"] and run["error"]["code"] == "internal_error":
                    return run["id"]
            raise Failure(f"No run of {job.id} met a fault in fewlabel. `fewlabel watch {job.id}` says how it ended.")
        case "split":  # The model may be a refit, which holds nothing out.
            return job.cell(cell)["runs"][0]
        case _:
            return job.model(cell).id


def report(job: JobId, as_json: AsJson = False) -> None:
    """Print the address of a job's report, for a browser."""
    address = connect().job(job).report_url
    outcome(as_json, {"url": address}, address)


@reads_a_file
def predict(
    model: Annotated[str, typer.Argument(help="A downloaded model, which needs no server; or a job's or run's id.")],
    data: Data,
    output: PredictionsOutput = None,
    cell: Cell = None,
    as_json: AsJson = False,
    *,
    reading: Json,
) -> None:
    """Apply a model to new data. On the server, also measure how far that data has shifted."""
    trained, source = file_or_id(model), file_or_id(data)
    output = predictions_file(source, output, trained)
    if isinstance(trained, str):
        client = connect()
        run = client.model(trained, cell)
        dataset = dataset_for(client, source, run.reading() | reading if isinstance(source, Path) else reading)
        prediction = client.predict(run, dataset)
        with replacing(output):
            prediction.save(output)
        found = prediction.json
    elif isinstance(source, Path):
        found = _predict_here(trained, source, reading, output)
    else:
        raise typer.BadParameter(f"There is no file {data!r}. For a dataset on the server, give a job's or run's id.")
    if not as_json:
        display.prediction(found)
    outcome(as_json, found | {"file": str(output)}, f"Predictions: {output}")


def _predict_here(model: Path, file: Path, reading: Json, output: Path) -> Json:
    """Write the predictions, and give what the server would say of them, bar the distance."""
    from core import inference
    from core.context import Context
    from core.data.prediction_table import predictions_csv
    from core.data.readers import read_upload
    from core.environment import pick_device
    from core.features.cache import CachedDataset
    from core.model import Model
    from core.monitor import Monitor
    from core.specs.dataset import ImportOptions
    from core.validation.metrics import metrics

    trained, monitor = Model.from_bytes(model.read_bytes()), Monitor()
    context = Context(device=pick_device(monitor=monitor), monitor=monitor)
    with TemporaryDirectory() as scratch:
        options = ImportOptions.typed({"exact_labels": trained.exact} | reading)
        dataset = read_upload(file, file.name, options, Path(scratch), monitor)
        found = inference.predict(trained, CachedDataset.over(dataset), context)
        with replacing(output), output.open("wb") as written:
            written.writelines(predictions_csv(dataset, found.predictions))
    figures = metrics(found.classes).model_dump(mode="json", by_alias=True) if found.classes else None
    return {"notes": monitor.notes, "metrics": figures, "proxy_a_distance": found.proxy_a_distance}
