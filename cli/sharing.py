"""The command that shares a dataset."""

from typing import Annotated, Literal

import typer

from cli.arguments import AsJson, Dataset, an_id
from cli.client import Client
from cli.terminal import answer, document


def share(
    dataset: Dataset,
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
    client, path = Client.from_settings(), f"/v1/datasets/{dataset}/members"
    if name is None:
        if role:
            raise typer.BadParameter("--role needs the name of a token, or `everyone`.")
    elif role == "none":
        client.request("DELETE", f"{path}/{an_id(name)}")
    else:
        client.request("PUT", f"{path}/{an_id(name)}", json={"role": role or "reader"})
    members = list(client.items(path))
    if as_json:
        document(members)
    else:
        for line in [f"{each['name']}: {each['role']}" for each in members] or ["It has no members."]:
            answer(line)
