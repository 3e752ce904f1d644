"""The commands that list and delete what the server holds."""

from typing import Annotated, Literal

import typer

from cli import display
from cli.arguments import AsJson, an_id, is_job
from cli.client import Client, Json
from cli.terminal import answer, document


def list_(
    kind: Annotated[Literal["jobs", "datasets", "workers"], typer.Argument(help="What to list.")] = "jobs",
    limit: Annotated[int, typer.Option(min=0, help="How many to show; 0 is all.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the newest jobs, or the datasets, or the live workers."""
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
    id: Annotated[str, typer.Argument(callback=an_id, help="A job's id, or a dataset's.")], as_json: AsJson = False
) -> None:
    """Delete a job with its models, or a dataset with its labels, for good."""
    Client.from_settings().request("DELETE", f"/v1/{'jobs' if is_job(id) else 'datasets'}/{id}")
    if as_json:
        document({"deleted": id})
    else:
        answer(f"Deleted {id}.")
