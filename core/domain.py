"""A dataset as a run opens it: with the cache of what is computed from its inputs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from core.data.dataset import Dataset
from core.data.labels import UNLABELLED, match_classes
from core.errors import BadData, some
from core.features.encoder import Source


@dataclass(frozen=True)
class Domain:
    dataset: Dataset
    source: Source

    def with_classes_of(self, other: Dataset) -> Self:
        """With its labels numbered as those of `other`, which has all of its classes and perhaps more."""
        labels, classes = self.dataset.labels, other.labels.classes
        positions = match_classes(labels.classes, classes, labels.exact or other.labels.exact)
        if unknown := [name for name, at in zip(labels.classes, positions, strict=True) if at is None]:
            raise BadData(f"The target has labels that the source lacks: {some(unknown)}. Rename or remove them.")
        y = np.array([*positions, UNLABELLED], np.int32)[labels.y]
        return replace(self, dataset=replace(self.dataset, labels=replace(labels, classes=classes, y=y)))
