"""Applying a model to new data, here or on the server."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from cli import display
from cli.arguments import AsJson, Cell, Data, PredictionsOutput, file_or_id, predictions_file, reads_a_file, replacing
from cli.client import Client, Json, succeeded
from cli.datasets import dataset_for
from cli.results import model_run
from cli.terminal import answer, document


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
        client = Client.from_settings()
        run = model_run(client, trained, cell)
        training = client.get(f"/v1/runs/{run}")["spec"]["dataset"]
        if isinstance(source, Path) and client.get(f"/v1/datasets/{training}")["exact_labels"]:
            reading = reading | {"exact_labels": True}
        spec = {"run": run, "dataset": dataset_for(client, source, **reading)["id"]}
        path = f"/v1/predictions/{client.post('/v1/predictions', spec)['id']}"
        found = succeeded(client.follow(path, "Predicting"))
        with replacing(output):
            client.download(f"{path}/rows", output)
    elif isinstance(source, Path):
        found = _predict_here(trained, source, reading, output)
    else:
        raise typer.BadParameter(f"There is no file {data!r}. For a dataset on the server, give a job's or run's id.")
    if as_json:
        document(found | {"file": str(output)})
    else:
        display.prediction(found)
        answer(f"Predictions: {output}")


def _predict_here(model: Path, file: Path, reading: Json, output: Path) -> Json:
    """Write the predictions, and give what the server would say of them, bar the distance."""
    from core.context import Context
    from core.data.prediction_table import predictions_csv
    from core.data.readers import read_upload
    from core.environment import pick_device
    from core.features.cache import CachedDataset
    from core.inference import apply_model, tally_predictions
    from core.model import Model
    from core.monitor import Monitor
    from core.specs.dataset import ImportOptions
    from core.validation.metrics import metrics

    trained, monitor = Model.from_bytes(model.read_bytes()), Monitor()
    context = Context(device=pick_device(monitor=monitor), monitor=monitor)
    with TemporaryDirectory() as scratch:
        options = ImportOptions.typed({"exact_labels": trained.exact} | reading)
        dataset = read_upload(file, file.name, options, Path(scratch), monitor)
        predictions = apply_model(trained, CachedDataset.over(dataset), context)
        with replacing(output), output.open("wb") as written:
            written.writelines(predictions_csv(dataset, predictions))
        classes = tally_predictions(trained, dataset.labels, predictions, monitor)
    figures = metrics(classes).model_dump(mode="json", by_alias=True) if classes else None
    return {"notes": monitor.notes, "metrics": figures, "proxy_a_distance": None}
