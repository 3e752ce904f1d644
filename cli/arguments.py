"""The arguments and options that several commands take."""

import re
from pathlib import Path
from typing import Annotated

import typer

from core.errors import Failure

# The server's own pattern sits beside pydantic, which is too slow to import here.
_ID = re.compile(r"[\w-]+", re.ASCII)


def an_id(text: str) -> str:
    """An id becomes part of an address, so an empty shell variable or a path must not pass for one."""
    if not _ID.fullmatch(text):
        if Path(text).is_file():
            raise typer.BadParameter(f"{text!r} is a file, not an id. `fewlabel upload FILE` prints a dataset's id.")
        raise typer.BadParameter(f"{text!r} is not an id. `fewlabel list` and `fewlabel list datasets` show them.")
    return text


def is_job(id: str) -> bool:
    return id.startswith("job_")


def file_or_id(text: str) -> Path | str:
    if Path(text).is_file():
        return Path(text)
    if not _ID.fullmatch(text):
        raise typer.BadParameter(f"There is no file {text!r}.")
    return text


def writable(path: Path, *kept: Path | str) -> Path:
    """Checked before the work starts."""
    if path.resolve() in [each.resolve() for each in kept if isinstance(each, Path)]:
        raise Failure(f"That would overwrite {path}. Name another file.")
    if not path.parent.is_dir():
        raise Failure(f"There is no folder {path.parent} to write {path.name} in.")
    return path


def predictions_file(data: Path | str, output: Path | None, *kept: Path | str) -> Path:
    """Where the predictions for a file or a dataset go."""
    return writable(output or Path(f"{Path(data).stem}-predictions.csv"), data, *kept)


FORMATS = "CSV, TSV, xlsx, Parquet, .npz, or a zip of images"

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else, on standard output.")]
Job = Annotated[str, typer.Argument(callback=an_id, help="A job's id.")]
Dataset = Annotated[str, typer.Argument(callback=an_id, help="A dataset's id.")]
Data = Annotated[str, typer.Argument(help=f"A dataset's id, or a file: {FORMATS}.")]
Cell = Annotated[int | None, typer.Option(min=0, help="A cell of a grid, as `fewlabel results` numbers them.")]
PredictionsOutput = Annotated[
    Path | None,
    typer.Option("--output", "-o", dir_okay=False, help="The CSV to write, by default NAME-predictions.csv here."),
]

_READING = "Reading a file"
LabelColumn = Annotated[
    str | None, typer.Option(help="By default a column named label, class or target.", rich_help_panel=_READING)
]
IdColumn = Annotated[str | None, typer.Option(help="The column that names each row.", rich_help_panel=_READING)]
GroupColumn = Annotated[
    str | None, typer.Option(help="Rows that share its value stay on one side of a split.", rich_help_panel=_READING)
]
IgnoreColumns = Annotated[
    list[str] | None,
    typer.Option(help="Columns that must not be features, with commas between.", rich_help_panel=_READING),
]
Sheet = Annotated[str | None, typer.Option(help="The sheet of a workbook.", rich_help_panel=_READING)]
