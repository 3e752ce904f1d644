"""The arguments and options that several commands take, and the checks on them."""

import hashlib
import inspect
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import typer

from core.errors import Failure
from fewlabel import Client
from fewlabel.connection import Json, is_id


def connect(url: str | None = None, token: str | None = None) -> Client:
    """The commands show notes themselves, after what the notes are about."""
    return Client(url, token, show="progress")


def an_id(text: str) -> str:
    if not is_id(text):
        if Path(text).is_file():
            raise typer.BadParameter(f"{text!r} is a file, not an id. `fewlabel upload FILE` prints a dataset's id.")
        raise typer.BadParameter(f"{text!r} is not an id. `fewlabel list` and `fewlabel list datasets` show them.")
    return text


def file_or_id(text: str) -> Path | str:
    if Path(text).is_file():
        return Path(text)
    if not is_id(text):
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
    return _replaceable(writable(output or Path(f"{Path(data).stem}-predictions.csv"), data, *kept))


@contextmanager
def replacing(path: Path) -> Iterator[None]:
    """Around the writing of a file that a later command may overwrite, as long as nobody has changed it."""
    _replaceable(path)
    yield
    with suppress(OSError):
        if path.is_file():
            (receipt := _receipt(path)).parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()


def _replaceable(path: Path) -> Path:
    if path.is_file() and path.stat().st_size and not _receipt(path).exists():
        raise Failure(f"{path} exists, and may hold labels that you typed. Remove it, or name another with --output.")
    return path


def _receipt(path: Path) -> Path:
    """An empty file in the user's cache, which says that a command wrote exactly this content."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser())
    with path.open("rb") as file:
        return cache / "fewlabel" / "written" / hashlib.file_digest(file, "sha256").hexdigest()


FORMATS = "CSV, Excel, JSON Lines, Parquet, .npz, or a zip or tar archive of images"

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else, on standard output.")]
JobId = Annotated[str, typer.Argument(callback=an_id, help="A job's id.")]
DatasetId = Annotated[str, typer.Argument(callback=an_id, help="A dataset's id.")]
Data = Annotated[str, typer.Argument(help=f"A dataset's id, or a file: {FORMATS}.")]
Cell = Annotated[int | None, typer.Option(min=0, help="A cell of a grid, as `fewlabel results` numbers them.")]
PredictionsOutput = Annotated[
    Path | None,
    typer.Option("--output", "-o", dir_okay=False, help="The CSV to write, by default NAME-predictions.csv here."),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set", "-s", metavar="FIELD=VALUE", help="Set a field of the spec: labels.budget=100, or 'seeds=[0, 1, 2]'."
    ),
]

# The server's `ImportOptions`, each with its type and its help.
_READING: dict[str, tuple[Any, str]] = {
    "label_column": (str, "By default a column named label, class or target."),
    "id_column": (str, "The column that names each row."),
    "group_column": (str, "Rows that share its value stay on one side of a split."),
    "ignore_columns": (list[str], "Columns that must not be features, with commas between."),
    "sheet": (str, "The sheet of a workbook."),
    "unlabelled": (str, 'The marks that mean "no label", with commas between; blank for none but an empty cell.'),
    "encoding": (str, "Of a text file, or of the names in an archive, such as cp1252 or gbk."),
    "exact_labels": (bool, "Keep spellings such as AA and Aa apart."),
}


def reading_option(name: str) -> Any:
    return typer.Option(f"--{name.replace('_', '-')}", help=_READING[name][1], rich_help_panel="Reading a file")


def reads_a_file(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options for reading a file. Those that the user set arrive as its parameter `reading`."""

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        reading = {name: value for name in _READING if (value := arguments.pop(name))}
        command(**arguments, reading=reading)

    parameters = [each for each in inspect.signature(command).parameters.values() if each.name != "reading"]
    for name, (kind, _) in _READING.items():
        annotation: Any = Annotated[kind | None, reading_option(name)]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options


def read_spec(file: BinaryIO) -> Json:
    try:
        spec = json.load(file)
    except (ValueError, RecursionError) as error:
        cure = "" if file.name.endswith((".json", "<stdin>")) else "\nFor a file of data, use `fewlabel train`."
        raise Failure(f"{file.name} is not valid JSON: {error}{cure}") from None
    if not isinstance(spec, dict):
        raise Failure(f'{file.name} must hold a JSON object, such as {{"dataset": "iris"}}.')
    return spec


def assigned(spec: Json, assignments: list[str] | None) -> Json:
    """`spec` with each FIELD=VALUE applied. A value is JSON where it reads as JSON, and else text."""
    for assignment in assignments or ():
        field, equals, value = assignment.partition("=")
        if not equals:
            raise typer.BadParameter(f"{assignment!r} must be FIELD=VALUE.", param_hint="--set")
        with suppress(ValueError):
            value = json.loads(value)
        if field in ("dataset", "target") and isinstance(value, str):
            an_id(value)
        # The keys of a grid hold dots of their own, so only the first dot descends.
        parent, dot, name = field.partition(".")
        inner = spec.get(parent) or {}
        if dot and not isinstance(inner, dict):
            raise typer.BadParameter(f"{parent!r} has no fields in this spec; set it as a whole.", param_hint="--set")
        spec = spec | {parent: inner | {name: value} if dot else value}
    return spec
