"""One version of a dataset's labels."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from core.arrays import Ints, Mask
from core.specs.dataset import Census

UNLABELLED = -1


def natural_order(name: str) -> tuple[list[str | tuple[int, str]], str]:
    """A sort key that puts "9" before "10"."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [
        (len(part.lstrip("0")), part.lstrip("0")) if i % 2 else part for i, part in enumerate(parts)
    ], name


@dataclass(frozen=True)
class Labels:
    classes: tuple[str, ...]
    """In natural order. Each has at least one row."""
    y: Ints
    """[rows] index into `classes`, or UNLABELLED."""
    chosen: Mask
    """[rows] whether a selection policy chose this labelled row."""

    @classmethod
    def of(cls, names: Sequence[str], codes: Ints, chosen: Mask | None = None) -> Self:
        """From indices into `names`, which may repeat, go unused and come in any order."""
        labelled = codes != UNLABELLED
        classes = sorted({names[code] for code in np.unique(codes[labelled])}, key=natural_order)
        index = {name: position for position, name in enumerate(classes)}
        recode = np.array([*(index.get(name, UNLABELLED) for name in names), UNLABELLED], np.int32)
        return cls(tuple(classes), recode[codes], labelled & (False if chosen is None else chosen))

    @property
    def labelled(self) -> Mask:
        return self.y != UNLABELLED

    def names(self, rows: Ints) -> list[str | None]:
        return [None if code == UNLABELLED else self.classes[code] for code in self.y[rows].tolist()]

    def digest(self) -> str:
        return hashlib.sha256(np.asarray(self.y, np.int32).tobytes()).hexdigest()[:16]

    def census(self, in_test: Mask) -> Census:
        counts = np.bincount(self.y[self.labelled], minlength=len(self.classes))
        return Census(
            classes=dict(zip(self.classes, counts.tolist(), strict=True)),
            test_rows=int((self.labelled & in_test & ~self.chosen).sum()),
            chosen=int(self.chosen.sum()),
        )

    def save(self, path: Path) -> None:
        np.savez_compressed(path, classes=np.array(self.classes, str), y=self.y, chosen=self.chosen)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path, allow_pickle=False) as stored:
            return cls(tuple(stored["classes"].tolist()), stored["y"], stored["chosen"])
