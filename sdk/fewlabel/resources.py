"""What the server holds: datasets, jobs, models, selections and predictions."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeAlias, TypedDict

from fewlabel.connection import Json, succeeded
from fewlabel.errors import NoCell, NoModel
from fewlabel.terminal import remark

if TYPE_CHECKING:
    from fewlabel.client import Client

Frame: TypeAlias = Any
"""A pandas or a polars DataFrame."""
File: TypeAlias = str | os.PathLike[str]


class Spread(TypedDict):
    """Over seeds. A figure that cannot be computed is None."""

    mean: float | None
    std: float | None


class CellResult(TypedDict):
    """The figures of one point of a grid. A job without a grid has one cell."""

    params: Json
    runs: list[str]
    model: str | None
    n: int
    failed: int
    cancelled: int
    unfinished: int
    notes: list[str]
    accuracy_interval: list[float] | None
    accuracy: Spread
    balanced_accuracy: Spread
    macro_precision: Spread
    macro_recall: Spread
    macro_f1: Spread
    baseline_accuracy: Spread
    baseline_balanced_accuracy: Spread
    majority_accuracy: Spread
    train_coverage: Spread
    test_coverage: Spread
    source_accuracy: Spread
    baseline_source_accuracy: Spread
    proxy_a_distance_before: Spread
    proxy_a_distance_after: Spread
    reverse_validation_accuracy: Spread


class Results(TypedDict):
    state: str
    model: str | None
    cells: list[CellResult]


class Resource:
    """Work on the server, as it was when last fetched. `json` is the API's document, whose fields are attributes."""

    route: ClassVar[str]
    _activity: ClassVar[str]

    id: str
    state: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    error: dict[str, str] | None

    def __init__(self, client: "Client", json: Json) -> None:
        self.client, self.json, self.path = client, json, f"{self.route}/{json['id']}"

    if not TYPE_CHECKING:  # So that a type checker reports a misspelt field.

        def __getattr__(self, name: str) -> Any:
            if name in vars(self).get("json", ()):
                return self.json[name]
            raise AttributeError(f"A {type(self).__name__} has no {name!r}.")

    def __repr__(self) -> str:
        shown = (f"{name}={self.json[name]!r}" for name in ("id", "name", "state", "rows") if self.json.get(name))
        return f"{type(self).__name__}({', '.join(shown)})"

    def refresh(self) -> Self:
        self.json = self.client.http.get(self.path)
        return self

    def wait(self, check: bool = True) -> Self:
        """Until the work has ended. Raises WorkFailed unless it succeeded, or `check` is off."""
        try:
            self.json = self.client.http.follow(self.path, self._activity)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(f"The work goes on. Its id is {self.id}.")
            raise
        if check:
            succeeded(self.json)
        self._show_notes("notes")
        return self

    def delete(self) -> None:
        """For good, with all that was made from it."""
        self.client.delete(self.id)

    def _post(self, action: str) -> Self:
        self.json = self.client.http.post(f"{self.path}/{action}")
        return self

    def _show_notes(self, field: str) -> None:
        if self.client.http.show == "all":
            for note in getattr(self, field):
                remark(f"Note: {note}")


class Dataset(Resource):
    """What its import finds is None until that has succeeded."""

    route, _activity = "/v1/datasets", "Importing"

    name: str
    owner: str | None
    notes: list[str]
    kind: Literal["table", "images"] | None
    rows: int | None
    labelled: int | None
    label_version: int | None
    classes: dict[str, int] | None
    columns: dict[str, str] | None
    exact_labels: bool | None
    options: Json | None

    def label(
        self, labels: Mapping[Any, object] | File | Frame, *, rename: Mapping[str, str] | None = None, **reading: Any
    ) -> Self:
        """Add labels, from a file or a frame with `id` and `label` columns, where blanks change nothing.

        Or from a dict of ids and labels, where None removes a label; `rename` then renames classes first.
        """
        path = f"{self.path}/labels"
        if isinstance(labels, Mapping):
            texts = {str(id): None if label is None else str(label) for id, label in labels.items()}
            self.json = self.client.http.post(path, {"labels": texts, "rename": dict(rename or {})}, **reading)
        elif rename:
            raise TypeError("`rename` goes with a dict of labels, which may be empty.")
        else:
            self.json, _ = self.client._send(path, labels, reading)
        self._show_notes("label_notes")
        return self

    def labels(self) -> Frame:
        """The labelled rows: `id`, `label`, and whether a policy has `chosen` the row."""
        return self.client._frame(f"{self.path}/labels", self.id, format="csv")

    def members(self) -> list[Json]:
        """The `name` and `role` of each with whom it is shared."""
        return list(self.client.http.items(f"{self.path}/members"))

    def retry(self) -> Self:
        """Queue an import again that failed through no fault of its file."""
        return self._post("retry")


class Job(Resource):
    """In a grid, `cell` is a position in `results["cells"]`."""

    route, _activity = "/v1/jobs", "Training"

    name: str | None
    title: str
    owner: str
    runs: dict[str, int]
    waiting: str | None
    spec: Json

    @property
    def results(self) -> Results:
        """Partial while the job runs."""
        return self.client.http.get(f"{self.path}/results")  # type: ignore[return-value]

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for cell in self.results["cells"] for note in cell["notes"]))

    @property
    def report_url(self) -> str:
        return f"{self.client.http.url}{self.path}/report"

    def export(self, format: Literal["csv", "markdown", "latex"] = "markdown", **pivot: str) -> str:
        """The results as a table. `rows` and `columns` name fields of the grid, and `metric` the figure."""
        return self.client.http.read(f"{self.path}/results", format=format, **pivot).decode()

    def cell(self, cell: int | None = None) -> CellResult:
        cells = self.results["cells"]
        if cell is None and len(cells) == 1:
            return cells[0]
        if cell is None or not 0 <= cell < len(cells):
            raise NoCell(self.id, len(cells) - 1)
        return cells[cell]

    def model(self, cell: int | None = None) -> "Model":
        if run := self.cell(cell)["model"]:
            return Model(self.client, run)
        raise NoModel(self.id)

    def predictions(self, cell: int | None = None) -> Frame:
        """A row for each of the dataset's: `id`, `label`, `predicted`, `confidence`, `role`, and a score per class."""
        return self.model(cell).predictions()

    def clusters(self, cell: int | None = None, limit: int | None = None) -> list[Json]:
        """The kinds of input that the model was tested on, weakest first."""
        self.cell(cell)
        return list(self.client.http.items(f"{self.path}/clusters", limit, cell=cell))

    def cancel(self) -> Self:
        """Finished runs keep their results."""
        return self._post("cancel")

    def retry(self) -> Self:
        """Queue the failed and cancelled runs again."""
        return self._post("retry")


class Selection(Resource):
    """The items to label next."""

    route, _activity = "/v1/selections", "Choosing"

    dataset: str
    spec: Json
    notes: list[str]
    items: list[Json]

    @property
    def page_url(self) -> str:
        """Where a person labels them."""
        return f"{self.client.http.url}{self.path}/page"

    def frame(self) -> Frame:
        """`id`, an empty `label`, and `audit`, most useful first. Fill it in and give it to `Client.label`."""
        return self.client._frame(self.path, self.dataset, format="csv")

    def save(self, file: File) -> Path:
        """The same table, as CSV."""
        return _saved(self.client, self.path, file, format="csv")


class Prediction(Resource):
    """A model's answers for a dataset."""

    route, _activity = "/v1/predictions", "Predicting"

    run: str
    dataset: str
    owner: str
    notes: list[str]
    metrics: Json | None
    proxy_a_distance: float | None

    def frame(self) -> Frame:
        """With the columns of a job's predictions."""
        return Model(self.client, self.run)._answers(f"{self.path}/rows", self.dataset)

    def save(self, file: File) -> Path:
        """The same table, as CSV."""
        return _saved(self.client, f"{self.path}/rows", file)

    def cancel(self) -> Self:
        return self._post("cancel")


class Model:
    """A trained model on the server. Its id is that of the run that made it."""

    def __init__(self, client: "Client", id: str) -> None:
        self.client, self.id, self.path = client, id, f"/v1/runs/{id}"

    def __repr__(self) -> str:
        return f"Model(id={self.id!r})"

    @cached_property
    def spec(self) -> Json:
        return self.client.http.get(self.path)["spec"]

    @property
    def scored_dataset(self) -> str:
        """The id of the dataset that its run predicted: its target if it adapts, else its training data."""
        return self.spec.get("target") or self.spec["dataset"]

    def reading(self, columns: Collection[object] = ()) -> Json:
        """The options with which to read new data for it, of which these `columns` are known."""
        training = self.client.dataset(self.spec["dataset"])
        named = {option: (training.options or {}).get(option) for option in ("label_column", "id_column")}
        options = {option: name for option, name in named.items() if name and name in columns}
        return options | ({"exact_labels": True} if training.exact_labels else {})

    def save(self, file: File) -> Path:
        """A zip, which `fewlabel predict` applies with no server."""
        return self.download("model", file)

    def download(self, part: Literal["model", "predictions", "split", "traceback"], file: File) -> Path:
        """Save one of the files of its run."""
        return _saved(self.client, f"{self.path}/{part}", file)

    def predictions(self) -> Frame:
        return self._answers(f"{self.path}/predictions", self.scored_dataset)

    def _answers(self, path: str, dataset: str) -> Frame:
        from fewlabel import frames

        rows, taught = self.client._origin(dataset), self.client._origin(self.spec["dataset"])
        origin = replace(rows, library=rows.library or taught.library, label_type=taught.label_type or rows.label_type)
        return frames.read(self.client.http.read(path), origin, every_row=True)


def _saved(client: "Client", path: str, file: File, **params: object) -> Path:
    client.http.download(path, saved := Path(file).expanduser(), **params)
    return saved
