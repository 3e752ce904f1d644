"""The commands that train."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cli.data import (
    DataFile,
    GroupColumn,
    IdColumn,
    IgnoreColumns,
    LabelColumn,
    Output,
    Sheet,
    destination,
    send,
    writable,
)
from core.errors import Failure

if TYPE_CHECKING:
    from cli.client import Client


def run(
    spec: Annotated[typer.FileBinaryRead, typer.Argument(help="A job spec as JSON, or - for standard input.")],
) -> None:
    """Submit a job, follow it, and print its results."""
    from cli.client import Client

    try:
        fields = json.loads(spec.read())
    except ValueError as error:
        raise Failure(f"{spec.name} is not valid JSON: {error}") from None
    run_job(Client.from_settings(), fields)


def train(
    file: DataFile,
    output: Output = None,
    model: Annotated[Path | None, typer.Option(dir_okay=False, help="Also save the model here.")] = None,
    method: Annotated[str | None, typer.Option(help="A method other than the default.")] = None,
    label_column: LabelColumn = None,
    id_column: IdColumn = None,
    group_column: GroupColumn = None,
    ignore_columns: IgnoreColumns = None,
    sheet: Sheet = None,
) -> None:
    """From a partly labelled file to a prediction for every row."""
    from cli.client import Client

    output, client = destination(file, output), Client.from_settings()
    model = model and writable(model, file, output)
    dataset = send(client, file, label_column, id_column, group_column, ignore_columns, sheet)
    # Accuracy comes from the held-out rows; the predictions should still learn from every label.
    spec = {"dataset": dataset, "name": file.name, "split": {"refit": True}} | ({"method": method} if method else {})
    best = run_job(client, spec)["model"]
    output.write_bytes(client.request("GET", f"/v1/runs/{best}/predictions").content)
    print(f"Predictions: {output}")
    if model:
        model.write_bytes(client.request("GET", f"/v1/runs/{best}/model").content)
        print(f"Model: {model}")


def run_job(client: "Client", spec: Any) -> dict[str, Any]:
    """Give the results of a job that succeeded. One that did not is shown too, and then raised."""
    from cli import display
    from cli.client import succeeded

    headers = {"Content-Type": "application/json"}
    path = "/v1/jobs/" + client.request("POST", "/v1/jobs", content=json.dumps(spec), headers=headers).json()["id"]
    print(f"Submitted {path}", file=sys.stderr)
    try:
        job = client.follow(path, "Training")
    except KeyboardInterrupt:
        print(f"The job goes on. To stop it, POST {path}/cancel.", file=sys.stderr)
        raise
    results = client.get(f"{path}/results")
    display.show_results(results["cells"])
    if len(results["cells"]) == 1:
        display.show_clusters(client.get(f"{path}/clusters")["items"])
    succeeded(job)
    return results
