"""The commands that bring in data and labels."""

from pathlib import Path
from typing import Annotated

import typer

from cli import display
from cli.arguments import FORMATS, AsJson, Dataset, an_id, reading_option, reads_a_file, writable
from cli.client import Client, Json, given, succeeded
from cli.results import model_run
from cli.terminal import answer, document, remark
from core.errors import Failure


@reads_a_file
def upload(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help=f"{FORMATS}.")],
    name: Annotated[str | None, typer.Option(help="By default the file's name.")] = None,
    as_json: AsJson = False,
    *,
    reading: Json,
) -> None:
    """Upload a dataset and print its id."""
    _print_id(dataset_for(Client.from_settings(), file, name=name, **reading), as_json)


def dataset_for(client: Client, data: Path | str, **reading: object) -> Json:
    """Upload a file and say how it was read, or look up an id."""
    if isinstance(data, str):
        if options := given(reading):
            option = next(iter(options)).replace("_", "-")
            raise typer.BadParameter(f"--{option} applies to a file, and there is no file {data!r}.")
        return succeeded(client.follow(f"/v1/datasets/{data}", "Importing"))
    dataset = client.upload(data, reading)
    display.dataset(dataset)
    display.column_kinds(dataset)
    display.notes(dataset["notes"])
    return dataset


def select(
    dataset: Dataset,
    budget: Annotated[int, typer.Option(help="How many items you will label.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Also write them to a CSV to fill in.")] = None,
    policy: Annotated[str | None, typer.Option(help="A policy other than the default.")] = None,
    features: Annotated[str | None, typer.Option(help="What the policy compares items by.")] = None,
    audit_share: Annotated[float | None, typer.Option(help="The share drawn at random, to test on.")] = None,
    run: Annotated[str | None, typer.Option(help="Ask for the items that this job's or run's model doubts.")] = None,
    rare_class: Annotated[str | None, typer.Option(help="With --run: ask for likely members of this class.")] = None,
    seed: Annotated[int | None, typer.Option(help="Another seed chooses other items.")] = None,
    as_json: AsJson = False,
) -> None:
    """Choose the items to label next, and print the selection's id."""
    if output and writable(output).exists():
        raise Failure(f"{output} exists, and may hold labels that you typed. Remove it, or name another file.")
    client = Client.from_settings()
    options = {"policy": policy, "features": features, "audit_share": audit_share, "seed": seed}
    guide = {"run": run and model_run(client, an_id(run)), "rare_class": rare_class}
    spec = given({"dataset": dataset, "budget": budget} | options | guide)
    path = f"/v1/selections/{client.post('/v1/selections', spec)['id']}"
    selection = succeeded(client.follow(path, "Choosing"))
    display.notes(selection["notes"])
    audits = sum(item["audit"] for item in selection["items"])
    remark(f"Chose {len(selection['items']):,} items, {audits:,} of them at random, to test on.")
    remark(f"Label them at {client.url}{path}/page")
    if output:
        output.write_bytes(client.read(path, format="csv"))
        remark(f"Or fill in {output}, and then: fewlabel label {dataset} {output}")
    _print_id(selection, as_json)


def label(
    dataset: Dataset,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A table with the columns id and label.")],
    sheet: Annotated[str | None, reading_option("sheet")] = None,
    unlabelled: Annotated[str | None, reading_option("unlabelled")] = None,
    encoding: Annotated[str | None, reading_option("encoding")] = None,
    as_json: AsJson = False,
) -> None:
    """Add the labels in a file to a dataset. Blank cells change nothing."""
    reading = {"sheet": sheet, "unlabelled": unlabelled, "encoding": encoding}
    changed = Client.from_settings().post_file(f"/v1/datasets/{dataset}/labels", file, reading)
    display.dataset(changed)
    display.notes(changed["label_notes"])
    if as_json:
        document(changed)


def _print_id(resource: Json, as_json: bool) -> None:
    if as_json:
        document(resource)
    else:
        answer(resource["id"])
