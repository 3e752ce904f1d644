"""A model's scores for every row of a dataset."""

import struct
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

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
    clusters: Ints | None = None
    """[rows] cluster id, or -1 for an unlabelled row. Only a run has this and `repeats`, and older files lack both."""
    repeats: Ints | None = None
    """[rows] how often the row is in the training pool: 0 on the test side, and over 1 only in a bootstrap."""

    def save(self, path: Path) -> None:
        split = {"clusters": self.clusters, "repeats": self.repeats}
        known: dict[str, Any] = {name: array.astype(np.int32) for name, array in split.items() if array is not None}
        classes, roles = np.array(self.classes, str), self.roles.astype(np.int8)
        np.savez(path, classes=classes, scores=self.scores, roles=roles, **known)

    @classmethod
    def load(cls, path: Path) -> Self:
        """The scores stay on disk, memory-mapped."""
        with np.load(path, allow_pickle=False) as stored:
            classes = tuple(stored["classes"].tolist())
            scores = _mapped(path, stored.zip.getinfo("scores.npy"))
            return cls(classes, scores, stored["roles"], stored.get("clusters"), stored.get("repeats"))


def _mapped(path: Path, member: zipfile.ZipInfo) -> Floats:
    """An array that `np.savez` stored. NumPy itself maps none that is inside an archive."""
    with path.open("rb") as file:
        # A member's header ends with the lengths of the name and the extra field that follow it.
        file.seek(member.header_offset + 26)
        file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
        np.lib.format.read_magic(file)
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
        return np.memmap(file, dtype, "r", file.tell(), shape, "F" if by_column else "C")
