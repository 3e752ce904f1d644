"""A request, with the files that it names opened on demand."""

from dataclasses import dataclass
from functools import cached_property

from core.context import Context
from core.data.builtin import load_builtin
from core.data.dataset import Dataset
from core.data.folder import Folder
from core.data.predictions import Predictions
from core.errors import BadData
from core.features.cache import CachedDataset
from core.model import Model
from core.specs.builtin import BUILTINS
from store import files
from store.datasets import Pinned
from store.settings import Settings
from worker.messages import TaskRequest


@dataclass(frozen=True)
class TaskContext:
    request: TaskRequest
    settings: Settings
    context: Context

    @property
    def storage(self) -> Folder:
        return files.storage(self.settings)

    @property
    def output(self) -> Folder:
        return self.storage / self.request.folder

    def open(self, pinned: Pinned | None) -> CachedDataset:
        assert pinned
        if pinned.id in BUILTINS and not Dataset.is_saved(self.storage / pinned.folder):
            load_builtin(pinned.id, self.settings.datasets).save(self.storage / pinned.folder)
        dataset = pinned.open(self.storage)
        return CachedDataset.over(dataset, self.storage / files.of_cache(pinned.id))

    @cached_property
    def dataset(self) -> CachedDataset:
        return self.open(self.request.dataset)

    @cached_property
    def model(self) -> Model:
        if self.request.model_folder is None:
            raise BadData("The run's job has been deleted, and its model with it. Use another run.")
        return Model.from_bytes((self.storage / self.request.model_folder).path(files.MODEL).read_bytes())

    @property
    def model_predictions(self) -> Predictions:
        """Those of the run that trained the model."""
        assert self.request.model_folder
        return Predictions.load((self.storage / self.request.model_folder).path(files.PREDICTIONS))

    def save(self, predictions: Predictions) -> None:
        with self.output.writing(files.PREDICTIONS) as path:
            predictions.save(path)
