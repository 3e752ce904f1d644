"""The commands that fetch what a job made."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

import typer

from cli import display
from cli.arguments import AsJson, Cell, Job, an_id, is_job, writable
from cli.client import Client, Json, given
from cli.terminal import answer, document, remark
from core.errors import Failure

_FILES = {"model": "model.zip", "predictions": "predictions.csv", "split": "split.csv", "traceback": "traceback.txt"}


def results(
    job: Job,
    format: Annotated[Literal["csv", "markdown", "latex"] | None, typer.Option(help="Print a table to export.")] = None,
    rows: Annotated[str | None, typer.Option(help="The grid fields for the rows, with commas between.")] = None,
    columns: Annotated[str | None, typer.Option(help="The grid fields for the columns.")] = None,
    metric: Annotated[str | None, typer.Option(help="A figure to export in place of accuracy.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a job's results so far, or export them."""
    client, path = Client.from_settings(), f"/v1/jobs/{job}/results"
    if export := given({"format": format, "rows": rows, "columns": columns, "metric": metric}):
        if as_json:
            raise typer.BadParameter(f"--json cannot be combined with --{next(iter(export))}.")
        state = client.get(f"/v1/jobs/{job}")["state"]
        typer.echo(client.read(path, **({"format": "markdown"} | export)), nl=False)
    else:
        found = client.get(path)
        state = found["state"]
        if as_json:
            document(found)
        else:
            display.results(found["cells"])
    if state != "succeeded":
        display.notes([f"These results are partial: the job's state is '{state}'."])


def clusters(
    job: Job,
    cell: Cell = None,
    limit: Annotated[int, typer.Option(min=0, help="How many to show; 0 is all.")] = 10,
    pictures: Annotated[
        Path | None, typer.Option(file_okay=False, help="Save each one's example images in this folder.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the kinds of input on which a job's model does worst."""
    client = Client.from_settings()
    chosen = _cell(client, job, cell)
    if not (weakest := list(client.items(f"/v1/jobs/{job}/clusters", limit or None, cell=cell))):
        raise Failure(f"{job} has no tested clusters. `fewlabel watch {job}` waits for them, or says why.")
    if pictures:
        _save_pictures(client, client.get(f"/v1/runs/{chosen['runs'][0]}")["spec"], weakest, pictures)
    if as_json:
        document(weakest)
    else:
        display.clusters(weakest)


def _save_pictures(client: Client, spec: Json, weakest: Sequence[Json], folder: Path) -> None:
    """Files are named by cluster and rank, never by users' text."""
    tested = spec.get("target") or spec["dataset"]
    for cluster in weakest:
        for rank, item in enumerate(cluster["examples"], 1):
            image = client.read(f"/v1/datasets/{tested}/items/{quote(item, safe='')}/image")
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
    client, output = Client.from_settings(), writable(output or Path(f"{id}-{_FILES[part]}"))
    run = _run_with(part, client, id, cell) if is_job(id) else id
    client.download(f"/v1/runs/{run}/{part}", output)
    if as_json:
        document({"run": run, "file": str(output)})
    else:
        answer(str(output))


def _run_with(part: str, client: Client, job: str, cell: int | None) -> str:
    match part:
        case "traceback":
            for run in client.items(f"/v1/jobs/{job}/runs"):
                if run["error"] and run["error"]["code"] == "internal_error":
                    return run["id"]
            raise Failure(f"No run of {job} met a fault in fewlabel. `fewlabel watch {job}` says how it ended.")
        case "split":  # The model may be a refit, which holds nothing out.
            return _cell(client, job, cell)["runs"][0]
        case _:
            return model_run(client, job, cell)


def report(job: Job, as_json: AsJson = False) -> None:
    """Print the address of a job's report, for a browser."""
    client = Client.from_settings()
    address = f"{client.url}/v1/jobs/{client.get(f'/v1/jobs/{job}')['id']}/report"
    if as_json:
        document({"url": address})
    else:
        answer(address)


def model_run(client: Client, id: str, cell: int | None = None) -> str:
    """The run that holds a job's model. A run's id stands for itself."""
    if not is_job(id):
        return id
    if run := _cell(client, id, cell)["model"]:
        return run
    raise Failure(f"{id} has no model. `fewlabel watch {id}` waits for it, or says why.")


def _cell(client: Client, job: str, index: int | None) -> Json:
    cells = client.get(f"/v1/jobs/{job}/results")["cells"]
    if index is None and len(cells) == 1:
        return cells[0]
    if index is None or index >= len(cells):
        raise Failure(f"Give --cell, from 0 to {len(cells) - 1}. `fewlabel results {job}` lists the cells.")
    return cells[index]
