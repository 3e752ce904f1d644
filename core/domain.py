"""A dataset as a run opens it: with the cache of what is computed from its inputs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from core.data.dataset import Dataset
from core.data.labels import UNLABELLED, Labels
from core.features.encoder import Source
from core.specs.dataset import class_key


@dataclass(frozen=True)
class Domain:
    dataset: Dataset
    source: Source

    def with_classes_of(self, other: Dataset) -> Self:
        """With its labels numbered as those of `other`, which has all of its classes and perhaps more."""
        labels, classes = self.dataset.labels, other.labels.classes
        position = {class_key(name): index for index, name in enumerate(classes)}
        recode = np.array([*(position[class_key(name)] for name in labels.classes), UNLABELLED], np.int32)
        return replace(self, dataset=replace(self.dataset, labels=Labels(classes, recode[labels.y], labels.chosen)))
