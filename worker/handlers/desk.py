"""An order, with the files that it names opened on demand."""

from dataclasses import dataclass
from functools import cached_property

from core.context import Context
from core.data.builtin import load_builtin
from core.data.dataset import Dataset
from core.data.folder import Folder
from core.data.predictions import Predictions
from core.errors import BadData
from core.features.encoder import Source
from core.model import Model
from core.specs.builtin import BUILTINS
from store import files
from store.settings import Settings
from worker.messages import Order


@dataclass(frozen=True)
class Desk:
    order: Order
    settings: Settings
    context: Context

    @property
    def storage(self) -> Folder:
        return files.storage(self.settings)

    @property
    def output(self) -> Folder:
        return self.storage / self.order.folder

    @cached_property
    def dataset(self) -> Dataset:
        pinned = self.order.dataset
        assert pinned
        if pinned.id in BUILTINS and not Dataset.is_saved(self.storage / pinned.folder):
            load_builtin(pinned.id, self.settings.datasets).save(self.storage / pinned.folder)
        return pinned.open(self.storage)

    @cached_property
    def source(self) -> Source:
        assert self.order.dataset
        return Source(self.dataset.inputs, self.storage / files.of_cache(self.order.dataset.id))

    @cached_property
    def model(self) -> Model:
        if self.order.model_folder is None:
            raise BadData("The run's job has been deleted, and its model with it. Use another run.")
        return Model.from_bytes((self.storage / self.order.model_folder).path(files.MODEL).read_bytes())

    def save(self, predictions: Predictions) -> None:
        with self.output.writing(files.PREDICTIONS) as path:
            predictions.save(path)
