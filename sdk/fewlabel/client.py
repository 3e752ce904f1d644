"""The client: where all work starts."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, TypeVar, Unpack

from fewlabel.connection import Connection, Json, Show, given, is_id
from fewlabel.errors import Invalid
from fewlabel.resources import Dataset, File, Frame, Job, Model, Prediction, Resource, Selection

if TYPE_CHECKING:
    from fewlabel.frames import Library, Origin

Kind = TypeVar("Kind", bound=Resource)

# By the start of an id. Any other is that of a dataset.
_KINDS: dict[str, type[Resource]] = {"job": Job, "sel": Selection, "pred": Prediction}


class Reading(TypedDict, total=False):
    """How the server reads a file or a frame. A column is a name or a position."""

    label_column: str | int
    id_column: str | int
    group_column: str | int
    ignore_columns: Sequence[str | int]
    """A list, or text with commas between the names."""
    sheet: str
    unlabelled: str
    encoding: str
    exact_labels: bool


class Client:
    """A fewlabel server. Calls wait for their work unless `wait` is off; wherever one takes a thing, its id will do.

    `url` is by default FEWLABEL_URL, else this machine's port 8000. `token` is by default FEWLABEL_TOKEN, else the one
    in the state directory. `frames` is the library that tables come back in; by default that of the frame which was
    uploaded, else pandas if it is installed. `show` is what goes to standard error: `all` is progress and notes.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, *, frames: "Library | None" = None, show: Show = "all"
    ) -> None:
        if frames not in (None, "pandas", "polars") or show not in ("all", "progress", "nothing"):
            raise Invalid("`frames` is 'pandas' or 'polars', and `show` is 'all', 'progress' or 'nothing'.")
        self.http, self._library = Connection(url, token, show), frames
        self._origins: dict[str, Origin] = {}

    def __repr__(self) -> str:
        return f"Client(url={self.http.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()

    def upload(
        self, data: File | Frame, *, name: str | None = None, wait: bool = True, **reading: Unpack[Reading]
    ) -> Dataset:
        """Make a dataset of a file, or of a pandas or polars frame."""
        json, origin = self._send(Dataset.route, data, {"name": name, **reading})
        if origin:
            self._origins[json["id"]] = origin
        return self._started(Dataset, json, wait)

    def train(self, data: Dataset | str, /, *, wait: bool = True, **spec: Any) -> Job:
        """Measure the accuracy on held-out labels, then fit a model to all of them. Keywords are fields of the spec."""
        return self.run(training_spec(self.dataset(data), spec), wait=wait)

    def run(self, spec: Mapping[str, object], *, wait: bool = True) -> Job:
        """Submit a spec exactly as it is."""
        return self._started(Job, self.http.post(Job.route, spec), wait)

    def plan(self, spec: Mapping[str, object]) -> Json:
        """The `spec` with its defaults, and the number of its `runs`. Nothing is submitted."""
        return self.http.post(Job.route, spec, dry_run=True)

    def select(
        self, data: Dataset | str, budget: int, *, run: Job | Model | str | None = None, wait: bool = True, **spec: Any
    ) -> Selection:
        """Choose `budget` items to label next. With a job or a model as `run`, they are those that it doubts."""
        spec = given({"dataset": _id(data), "budget": budget, "run": run and self.model(run).id} | spec)
        return self._started(Selection, self.http.post(Selection.route, spec), wait)

    def label(self, data: Dataset | str, labels: Mapping[Any, object] | File | Frame, **options: Any) -> Dataset:
        """As `Dataset.label`."""
        return (data if isinstance(data, Dataset) else self.dataset(data)).label(labels, **options)

    def predict(
        self, model: Job | Model | str, data: Dataset | File | Frame, *, wait: bool = True, **reading: Unpack[Reading]
    ) -> Prediction:
        """Apply a model to a dataset. A file or a frame is uploaded first, and stays on the server as a dataset."""
        model = self.model(model)
        if not (isinstance(data, Dataset) or (isinstance(data, str) and is_id(data) and not Path(data).is_file())):
            options: Json = {**model.reading(getattr(data, "columns", ())), **reading}
            data = self.upload(data, **options)
        elif reading:
            raise Invalid(f"`{next(iter(reading))}` applies to a file or a frame, not to a dataset on the server.")
        return self._started(Prediction, self.http.post(Prediction.route, {"run": model, "dataset": data}), wait)

    def share(self, data: Dataset | str, name: str, role: Literal["reader", "labeller"] = "reader") -> None:
        """With a token's name, or with `everyone`. A reader may train on the dataset, and a labeller also label it."""
        self.http.request("PUT", f"{Dataset.route}/{_id(data)}/members/{_id(name)}", json={"role": role})

    def unshare(self, data: Dataset | str, name: str) -> None:
        self.http.request("DELETE", f"{Dataset.route}/{_id(data)}/members/{_id(name)}")

    def cancel(self, work: Job | Prediction | str) -> Job | Prediction:
        return (self.prediction(work) if kind_of(_id(work)) is Prediction else self.job(work)).cancel()

    def delete(self, what: Resource | str, *, former_jobs: bool = False) -> None:
        """Delete a dataset, a job, a selection or a prediction for good, with all that was made from it.

        Jobs keep their dataset from being deleted. `former_jobs` deletes those of people it is no longer shared with.
        """
        id = _id(what)
        self.http.request("DELETE", f"{kind_of(id).route}/{id}", params=given({"former_jobs": former_jobs or None}))
        self._origins.pop(id, None)

    def dataset(self, id: Dataset | str) -> Dataset:
        return self._fetch(Dataset, id)

    def job(self, id: Resource | str) -> Job:
        return self._fetch(Job, id)

    def selection(self, id: Selection | str) -> Selection:
        return self._fetch(Selection, id)

    def prediction(self, id: Resource | str) -> Prediction:
        return self._fetch(Prediction, id)

    def model(self, of: Job | Model | str, cell: int | None = None) -> Model:
        """That of a job, or of a run."""
        id = _id(of)
        return self.job(id).model(cell) if kind_of(id) is Job else Model(self, id)

    def datasets(self, limit: int | None = None) -> list[Dataset]:
        return self._list(Dataset, limit)

    def jobs(self, limit: int | None = None) -> list[Job]:
        """Newest first."""
        return self._list(Job, limit)

    def predictions(self, limit: int | None = None) -> list[Prediction]:
        """Newest first."""
        return self._list(Prediction, limit)

    def _fetch(self, kind: type[Kind], id: Resource | str) -> Kind:
        return kind(self, self.http.get(f"{kind.route}/{_id(id)}"))

    def _list(self, kind: type[Kind], limit: int | None) -> list[Kind]:
        return [kind(self, each) for each in self.http.items(kind.route, limit)]

    def _started(self, kind: type[Kind], json: Json, wait: bool) -> Kind:
        return kind(self, json).wait() if wait else kind(self, json)

    def _send(self, path: str, data: File | Frame, options: Json) -> tuple[Json, "Origin | None"]:
        options, origin = given(options), None
        with TemporaryDirectory() as scratch:
            if isinstance(data, str | os.PathLike):
                file = Path(data).expanduser()
            else:
                from fewlabel import frames

                # In a table of labels the index may be that of a selection, which numbers other rows.
                file = Path(scratch, "frame")
                options, origin = frames.write(data, file, options, use_index=path == Dataset.route)
            # The server splits text at commas, outside quotes.
            if not isinstance(ignored := options.get("ignore_columns", ""), str):
                options["ignore_columns"] = ['"{}"'.format(str(name).replace('"', '""')) for name in ignored]
            return self.http.post_file(path, file, options), origin

    def _origin(self, dataset: str) -> "Origin":
        from fewlabel.frames import Origin

        origin = self._origins.get(dataset, Origin())
        return replace(origin, library=self._library or origin.library)

    def _frame(self, path: str, dataset: str, **params: object) -> Frame:
        from fewlabel import frames

        return frames.read(self.http.read(path, **params), self._origin(dataset), every_row=False)


def training_spec(dataset: Dataset, fields: Mapping[str, Any]) -> Json:
    """Accuracy comes from the held-out rows, but the model should learn from every label, unless this is a study."""
    spec = {"dataset": dataset.id, "name": dataset.name, **fields}
    split, study = spec.get("split", {}), spec.get("grid") or spec.get("labels") not in (None, {}, {"policy": "all"})
    return spec | {"split": {"refit": True} | split} if isinstance(split, dict) and not study else spec


def kind_of(id: str) -> type[Resource]:
    return _KINDS.get(id.partition("_")[0], Dataset) if "_" in id else Dataset


def _id(thing: object) -> str:
    id = thing.id if isinstance(thing, Resource | Model) else thing
    if not (isinstance(id, str) and is_id(id)):
        shown = repr(id) if isinstance(id, str) else f"A {type(id).__name__}"
        raise Invalid(f"{shown} is not an id. `upload` makes a dataset of a file or a frame.")
    return id
