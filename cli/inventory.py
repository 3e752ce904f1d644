"""The commands that list and delete what the server holds."""

from typing import Annotated, Literal

import typer

from cli import display
from cli.arguments import AsJson, an_id
from cli.client import Client
from cli.results import is_job
from cli.terminal import answer, document


def list_(
    kind: Annotated[Literal["jobs", "datasets", "workers"], typer.Argument(help="What to list.")] = "jobs",
    limit: Annotated[int, typer.Option(min=0, help="How many to show; 0 is all.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the newest jobs, or the datasets, or the live workers."""
    items = list(Client.from_settings().items(f"/v1/{kind}", limit or None))
    if as_json:
        document(items)
    else:
        display.listing(kind, items)


def delete(
    id: Annotated[str, typer.Argument(callback=an_id, help="A job's id, or a dataset's.")], as_json: AsJson = False
) -> None:
    """Delete a job with its models, or a dataset with its labels, for good."""
    Client.from_settings().request("DELETE", f"/v1/{'jobs' if is_job(id) else 'datasets'}/{id}")
    if as_json:
        document({"deleted": id})
    else:
        answer(f"Deleted {id}.")
