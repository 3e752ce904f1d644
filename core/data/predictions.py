"""A model's scores for every row of a dataset."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from core.arrays import Floats, Ints

ROLES = ("labelled", "unlabelled", "test")


@dataclass(frozen=True)
class Predictions:
    classes: tuple[str, ...]
    scores: Floats
    """[rows, classes]"""
    roles: Ints
    """[rows] index into ROLES."""

    def save(self, path: Path) -> None:
        np.savez(path, classes=np.array(self.classes, str), scores=self.scores, roles=self.roles.astype(np.int8))

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path, allow_pickle=False) as stored:
            return cls(tuple(stored["classes"].tolist()), stored["scores"], stored["roles"])
