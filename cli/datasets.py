"""The commands that bring in data and labels, and share them."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from cli import display
from cli.arguments import FORMATS, AsJson, DatasetId, an_id, connect, reading_option, reads_a_file, writable
from cli.display import outcome
from core.errors import Failure
from fewlabel import Client, Dataset
from fewlabel.connection import Json, given
from fewlabel.terminal import remark


@reads_a_file
def upload(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help=f"{FORMATS}.")],
    name: Annotated[str | None, typer.Option(help="By default the file's name.")] = None,
    as_json: AsJson = False,
    *,
    reading: Json,
) -> None:
    """Upload a dataset and print its id."""
    dataset = dataset_for(connect(), file, given({"name": name}) | reading)
    outcome(as_json, dataset.json, dataset.id)


def dataset_for(client: Client, data: Path | str, reading: Json) -> Dataset:
    """Upload a file and say how it was read, or look up an id."""
    if isinstance(data, str):
        if reading:
            option = next(iter(reading)).replace("_", "-")
            raise typer.BadParameter(f"--{option} applies to a file, and there is no file {data!r}.")
        return client.dataset(data).wait()
    reading = reading | {"ignore_columns": ",".join(reading.get("ignore_columns", ()))}
    dataset = client.upload(data, **reading)
    display.dataset(dataset.json)
    display.column_kinds(dataset.json)
    display.notes(dataset.notes)
    return dataset


def select(
    dataset: DatasetId,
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
    options: Json = {"policy": policy, "features": features, "audit_share": audit_share, "rare_class": rare_class}
    selection = connect().select(dataset, budget, run=an_id(run) if run else None, seed=seed, **options)
    display.notes(selection.notes)
    audits = sum(item["audit"] for item in selection.items)
    remark(f"Chose {len(selection.items):,} items, {audits:,} of them at random, to test on.")
    remark(f"Label them at {selection.page_url}")
    if output:
        selection.save(output)
        remark(f"Or fill in {output}, and then: fewlabel label {dataset} {output}")
    outcome(as_json, selection.json, selection.id)


def label(
    dataset: DatasetId,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A table with the columns id and label.")],
    sheet: Annotated[str | None, reading_option("sheet")] = None,
    unlabelled: Annotated[str | None, reading_option("unlabelled")] = None,
    encoding: Annotated[str | None, reading_option("encoding")] = None,
    as_json: AsJson = False,
) -> None:
    """Add the labels in a file to a dataset. Blank cells change nothing."""
    changed = connect().label(dataset, file, sheet=sheet, unlabelled=unlabelled, encoding=encoding).json
    display.dataset(changed)
    display.notes(changed["label_notes"])
    outcome(as_json, changed)


def share(
    dataset: DatasetId,
    name: Annotated[str | None, typer.Argument(help="A token's name, or `everyone`.")] = None,
    role: Annotated[
        Literal["reader", "labeller", "none"] | None,
        typer.Option(
            help="A reader, the default, may train on it. A labeller may also label. `none` ends the sharing."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Share a dataset and what is made from it. Without a name, only list its members."""
    client = connect()
    if name is None:
        if role:
            raise typer.BadParameter("--role needs the name of a token, or `everyone`.")
    elif role == "none":
        client.unshare(dataset, an_id(name))
    else:
        client.share(dataset, an_id(name), role or "reader")
    members = client.dataset(dataset).members()
    outcome(as_json, members, *[f"{each['name']}: {each['role']}" for each in members] or ["It has no members."])
