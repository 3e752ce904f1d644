"""A dataset in memory, and its form on disk: one JSON file beside plain arrays that open memory-mapped."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from core.arrays import Array, Ints, Mask
from core.data.copies import joined_groups, original_items
from core.data.folder import Folder
from core.data.inputs import Column, Inputs, Packed, Photos, Pixels, Table
from core.data.label_versions import ItemIndex, read_labels
from core.data.labels import Labels
from core.specs.base import Record
from core.specs.dataset import Summary

_MANIFEST = "dataset.json"
FIRST_LABELS = "labels.npz"


class _Manifest(Record):
    format: Literal[1] = 1
    form: Literal["table", "pixels", "photos"]
    columns: tuple[Column, ...] = ()
    channels: int = 0
    copies_grouped: bool = False
    """Up to release 0.2.0, the groups of a table took no account of its copied rows."""


@dataclass(frozen=True)
class Dataset:
    inputs: Inputs
    labels: Labels
    ids: Packed
    """The user's name for each row."""
    groups: Ints
    """[rows] numbers below the row count. Rows that share one stay on one side of any split we make."""
    in_test: Mask
    """[rows] whether the row is in the dataset's own test part."""

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        labels: Labels,
        ids: Packed | None = None,
        groups: Ints | None = None,
        in_test: Mask | None = None,
    ) -> Self:
        """By default ids are row numbers from 0, each row is its own group, and there is no test part."""
        rows = len(inputs)
        return cls(
            inputs,
            labels,
            Packed.of(map(str, range(rows))) if ids is None else ids,
            np.arange(rows) if groups is None else groups,
            np.zeros(rows, bool) if in_test is None else in_test,
        )

    @classmethod
    def from_arrays(cls, x: Array, y: Ints, names: Sequence[str] | None = None, in_test: Mask | None = None) -> Self:
        """A table from [N, D], or images from uint8 [N, H, W(, C)]. `y` indexes `names`; -1 is unlabelled."""
        inputs: Inputs
        if x.ndim == 2:
            inputs = Table(tuple(Column(name=f"x{i}", kind="number") for i in range(x.shape[1])), x.astype(float))
        else:
            inputs = Pixels(x.reshape(*x.shape[:3], -1))
        names = names or [str(code) for code in range(y.max() + 1)]
        return cls.of(inputs, Labels.of(names, y), in_test=in_test)

    def __len__(self) -> int:
        return len(self.inputs)

    def summary(self) -> Summary:
        return Summary(layout=self.inputs.layout, label_counts=self.labels.label_counts(self.in_test, self.groups))

    def save(self, folder: Folder) -> None:
        arrays: dict[str, Array]
        match self.inputs:
            case Table(columns, values):
                manifest, arrays = _Manifest(form="table", columns=columns, copies_grouped=True), {"inputs": values}
            case Pixels(array):
                manifest, arrays = _Manifest(form="pixels"), {"inputs": array}
            case Photos(files, channels):
                manifest = _Manifest(form="photos", channels=channels)
                arrays = {"inputs": files.data, "input-offsets": files.offsets}
        arrays |= {"ids": self.ids.data, "id-offsets": self.ids.offsets}
        arrays |= {"groups": self.groups, "in-test": self.in_test}
        for name, stored in arrays.items():
            folder.save_array(name, stored)
        with folder.writing(FIRST_LABELS) as path:
            self.labels.save(path)
        ItemIndex(folder).prepare(FIRST_LABELS)
        # Last, so that its presence vouches for the rest.
        with folder.writing(_MANIFEST) as path:
            path.write_text(manifest.model_dump_json(), encoding="utf-8")

    @staticmethod
    def is_saved(folder: Folder) -> bool:
        return folder.path(_MANIFEST).exists()

    @classmethod
    def load(cls, folder: Folder, labels: str = FIRST_LABELS) -> Self:
        """Open a saved dataset with the label file of that name."""
        manifest = _Manifest.model_validate_json(folder.path(_MANIFEST).read_bytes())
        array = folder.load_array
        inputs: Inputs
        match manifest.form:
            case "table":
                inputs = Table(manifest.columns, array("inputs"))
            case "pixels":
                inputs = Pixels(array("inputs"))
            case "photos":
                inputs = Photos(Packed(array("inputs"), array("input-offsets")), manifest.channels)
        ids, groups = Packed(array("ids"), array("id-offsets")), array("groups")
        if manifest.form == "table" and not manifest.copies_grouped:
            groups = folder.cached(
                "groups-with-copies",
                lambda: joined_groups(array("groups"), original_items(inputs, read_labels(folder, FIRST_LABELS).y)),
            )
        return cls(inputs, read_labels(folder, labels), ids, groups, array("in-test"))
