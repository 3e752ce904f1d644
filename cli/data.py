"""The commands that take a data file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from core.errors import Failure

if TYPE_CHECKING:
    from cli.client import Client

DataFile = Annotated[
    Path,
    typer.Argument(exists=True, dir_okay=False, help="CSV, TSV, xlsx, Parquet, .npz, or a zip of images."),
]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", dir_okay=False, help="The CSV to write, by default NAME-predictions.csv here."),
]
LabelColumn = Annotated[str | None, typer.Option(help="By default a column named label, class or target.")]
IdColumn = Annotated[str | None, typer.Option(help="The column that names each row.")]
GroupColumn = Annotated[str | None, typer.Option(help="Rows that share its value stay on one side of a split.")]
IgnoreColumns = Annotated[
    list[str] | None, typer.Option(help="Columns that must not be features, with commas between.")
]
Sheet = Annotated[str | None, typer.Option(help="The sheet of a workbook.")]


def upload(
    file: DataFile,
    name: Annotated[str | None, typer.Option(help="By default the file's name.")] = None,
    label_column: LabelColumn = None,
    id_column: IdColumn = None,
    group_column: GroupColumn = None,
    ignore_columns: IgnoreColumns = None,
    sheet: Sheet = None,
) -> None:
    """Upload a dataset and print its id."""
    from cli.client import Client

    print(send(Client.from_settings(), file, label_column, id_column, group_column, ignore_columns, sheet, name))


def send(
    client: "Client",
    file: Path,
    label_column: str | None,
    id_column: str | None,
    group_column: str | None,
    ignore_columns: list[str] | None,
    sheet: str | None,
    name: str | None = None,
) -> str:
    """Upload a file, say how it was read, and give the dataset's id."""
    from cli.display import show_dataset

    columns = {"label_column": label_column, "id_column": id_column, "group_column": group_column}
    dataset = client.upload(file, columns | {"ignore_columns": ignore_columns, "sheet": sheet, "name": name})
    show_dataset(dataset)
    return dataset["id"]


def destination(file: Path, output: Path | None, *others: Path) -> Path:
    """Where the predictions for `file` go."""
    return writable(output or Path(f"{file.stem}-predictions.csv"), file, *others)


def writable(path: Path, *kept: Path) -> Path:
    """Checked before the work starts."""
    if path.resolve() in [each.resolve() for each in kept]:
        raise Failure(f"That would overwrite {path}. Name another file.")
    if not path.parent.is_dir():
        raise Failure(f"There is no folder {path.parent} to write {path.name} in.")
    return path


def predict(
    model: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A downloaded model.")],
    file: DataFile,
    output: Output = None,
    label_column: LabelColumn = None,
    id_column: IdColumn = None,
    sheet: Sheet = None,
) -> None:
    """Apply a downloaded model to a file."""
    import tempfile

    from cli.display import show_notes
    from core.application import apply_model
    from core.context import Context
    from core.data.prediction_table import predictions_csv
    from core.data.readers import read_upload
    from core.environment import pick_device
    from core.features.encoder import Source
    from core.model import Model
    from core.specs.dataset import ImportOptions

    output, trained = destination(file, output, model), Model.from_bytes(model.read_bytes())
    context = Context(device=pick_device())
    options = ImportOptions(label_column=label_column, id_column=id_column, sheet=sheet)
    with tempfile.TemporaryDirectory() as scratch:
        dataset = read_upload(file, file.name, options, Path(scratch), context.monitor)
        output.write_bytes(predictions_csv(dataset, apply_model(trained, dataset, Source(dataset.inputs), context)))
    show_notes(context.monitor.notes)
    print(f"Predictions: {output}")
