"""The commands that list and delete what the server holds."""

import sys
from typing import Annotated, Literal

import typer

from cli import display
from cli.arguments import AsJson, an_id
from cli.client import Client, Json
from cli.terminal import answer, document, plain

# By the start of an id: its kind, and what is lost with it.
_DELETABLE = {
    "job": ("job", ", with its results and models"),
    "ds": ("dataset", ", with its labels, selections and predictions"),
    "sel": ("selection", ""),
    "pred": ("prediction", ", with its scores"),
}


def list_(
    kind: Annotated[
        Literal["jobs", "datasets", "predictions", "workers"], typer.Argument(help="What to list.")
    ] = "jobs",
    limit: Annotated[int, typer.Option(min=0, help="How many to show; 0 is all.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the newest jobs, datasets or predictions, or the live workers."""
    client = Client.from_settings()
    items = list(client.items(f"/v1/{kind}", limit or None))
    if as_json:
        document(items)
    else:
        display.listing(kind, _named(client, items) if kind == "jobs" else items)


def _named(client: Client, jobs: list[Json]) -> list[Json]:
    """A job without a name gets one like "dann on old.zip to new.zip"."""
    names = {dataset["id"]: dataset["name"] for dataset in client.items("/v1/datasets")}

    def subject(spec: Json) -> str:
        datasets = (names.get(spec[field]) or spec[field] for field in ("dataset", "target") if spec.get(field))
        return f"{'Grid' if spec['grid'] else spec['method']} on {' to '.join(datasets)}"

    return [job | {"name": job["name"] or subject(job["spec"])} for job in jobs]


def delete(
    id: Annotated[str, typer.Argument(callback=an_id, help="The id of a job, dataset, selection or prediction.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first, as it does on a terminal.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete a job with its models, a dataset with its labels, a selection or a prediction, for good."""
    kind, loss = _DELETABLE.get(id.partition("_")[0], _DELETABLE["ds"])
    client, path = Client.from_settings(), f"/v1/{kind}s/{id}"
    if sys.stdin.isatty() and not yes:
        name = client.get(path).get("name")
        typer.confirm(plain(f"Delete the {kind} {repr(name) if name else id} for good{loss}?"), abort=True, err=True)
    client.request("DELETE", path)
    if as_json:
        document({"deleted": id})
    else:
        answer(f"Deleted {id}.")
