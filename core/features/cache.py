"""A dataset as work opens it: with the cache of what is computed from it."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np

from core import VERSION
from core.arrays import Array, one_blas_thread
from core.data.dataset import Dataset
from core.data.folder import Folder
from core.data.labels import UNLABELLED, match_classes
from core.errors import BadData
from core.wording import format_list


@dataclass(frozen=True)
class CachedDataset(Dataset):
    cache: Folder | None = None
    _memory: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def over(cls, dataset: Dataset, cache: Folder | None = None) -> Self:
        return cls(**{each.name: getattr(dataset, each.name) for each in fields(Dataset)}, cache=cache)

    def cached(self, name: str, compute: Callable[[], Array], version: str | None = VERSION) -> Array:
        """What another `version` of the code computed is not used, unless that is None.

        Runs with different numbers of cores share the result, so it must not show which of them came first.
        """

        def on_one_thread() -> Array:
            with one_blas_thread():
                return compute()

        if (name := f"{version}-{name}" if version else name) not in self._memory:
            self._memory[name] = self.cache.cached(name, on_one_thread) if self.cache else on_one_thread()
        return self._memory[name]

    def with_classes_of(self, other: Dataset) -> Self:
        """With its labels numbered as those of `other`, which has all of its classes and perhaps more."""
        labels, classes = self.labels, other.labels.classes
        positions = match_classes(labels.classes, classes, labels.exact or other.labels.exact)
        if unknown := [name for name, at in zip(labels.classes, positions, strict=True) if at is None]:
            raise BadData(
                f"The target has labels that the source lacks: {format_list(unknown)}. Rename or remove them."
            )
        y = np.array([*positions, UNLABELLED], np.int32)[labels.y]
        return replace(self, labels=replace(labels, classes=classes, y=y))
