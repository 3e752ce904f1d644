"""Label versions in storage, kept so that making one costs in proportion to the change.

A version is a small JSON file that lists layers. A layer is a sorted array of the rows that some changes touched, and
later layers overrule earlier ones. A new layer absorbs those below it until the next is over twice its size, so a
version has few layers, and a label is copied few times. An import, and every version from before 0.3, is one `.npz`.
"""

import secrets
import unicodedata
import zlib
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from core.arrays import Ints, Mask
from core.data.folder import Folder
from core.data.inputs import Packed
from core.data.labels import (
    UNLABELLED,
    Labels,
    check_class_count,
    class_names,
    merge_note,
    natural_order,
    renamed,
    whole_number,
)
from core.specs.base import Record
from core.specs.dataset import LabelCounts

# Layers and indexes are sorted int64 arrays, with a key in the high half and a value in the low half.
_HALF, _LOW = 32, 2**32 - 1


def _entries(keys: Ints, values: Ints) -> Ints:
    return np.sort(keys.astype(np.int64) << _HALF | values)


def _under(entries: Ints, keys: Ints) -> Ints:
    """The entries that have these keys. It reads only those pages of a mapped array."""
    first = np.unique(keys).astype(np.int64) << _HALF
    starts = np.searchsorted(entries, first)
    counts = np.searchsorted(entries, first | _LOW, side="right") - starts
    return np.asarray(entries[np.arange(counts.sum()) + np.repeat(starts - counts.cumsum() + counts, counts)])


def _packed(y: Ints, chosen: Mask) -> Ints:
    return (y.astype(np.int64) + 1) << 1 | chosen


def _unpacked(values: Ints) -> tuple[Ints, Mask]:
    return (values >> 1) - 1, (values & 1).astype(bool)


def _id_key(id: bytes | memoryview) -> int:
    return zlib.crc32(id) >> 1


@dataclass(frozen=True)
class ItemIndex:
    """Finds a few rows of a saved dataset without reading the rest."""

    folder: Folder

    @cached_property
    def ids(self) -> Packed:
        return Packed(self.folder.load_array("ids"), self.folder.load_array("id-offsets"))

    @cached_property
    def groups(self) -> Ints:
        return self.folder.load_array("groups")

    @cached_property
    def in_test(self) -> Mask:
        return self.folder.load_array("in-test")

    @cached_property
    def _by_id(self) -> Ints:
        """Leaves out the rows whose id is their number."""

        def build() -> Ints:
            data, bounds = self.ids.data.data, enumerate(pairwise(self.ids.offsets.data))
            found = (_id_key(id) << _HALF | row for row, (a, b) in bounds if (id := bytes(data[a:b])) != b"%d" % row)
            return np.sort(np.fromiter(found, np.int64))

        return self.folder.cached("rows-by-id", build)

    @cached_property
    def _by_group(self) -> Ints:
        """Leaves out the rows that are alone in their group."""

        def build() -> Ints:
            rows = np.flatnonzero(np.bincount(self.groups)[self.groups] > 1)
            return _entries(self.groups[rows], rows)

        return self.folder.cached("rows-by-group", build)

    def prepare(self, labels: str) -> None:
        """Build, or fetch, all that changing the label version in that file needs."""
        _ = self._by_id, self._by_group, self.in_test
        for layer in _Version.open(self.folder, labels).layers:
            self.folder.load_array(layer)

    def rows(self, ids: Collection[str]) -> dict[str, int]:
        """The row of each of these ids that the dataset has, as it is or else written more plainly."""
        found = self._rows(ids)
        # macOS lists file names with their accents apart, and a zip's ids have them joined.
        plain = {
            id: whole_number(id.strip()) or unicodedata.normalize("NFC", id.strip()) for id in ids if id not in found
        }
        again = self._rows(plain.values())
        return found | {id: again[name] for id, name in plain.items() if name in again}

    def _rows(self, ids: Collection[str]) -> dict[str, int]:
        numbers = np.array([int(id) for id in ids if id.isdecimal() and len(id) < 10], int)
        hashed = _under(self._by_id, np.array([_id_key(id.encode()) for id in ids], int)) & _LOW
        candidates = np.concatenate([numbers[numbers < len(self.ids)], hashed])
        found = dict(zip(self.ids.texts(candidates), candidates.tolist(), strict=True))
        return {id: found[id] for id in ids if id in found}

    def with_groups(self, rows: Ints) -> Ints:
        """These rows and the rest of their groups, in order."""
        return np.union1d(rows, _under(self._by_group, self.groups[rows]) & _LOW)


class _Version(Record):
    rows: int
    names: list[str]
    """The class of each code. Renaming can make two the same, and some may have no row left."""
    exact: bool
    layers: list[str]

    @staticmethod
    def open(folder: Folder, file: str) -> "_Version":
        stem = file.rpartition(".")[0]
        if file.endswith(".npz") and not folder.path(f"{stem}.json").exists():
            labels = Labels.load(folder.path(file))
            rows = np.flatnonzero(labels.labelled)
            folder.save_array(stem, _entries(rows, _packed(labels.y[rows], labels.chosen[rows])))
            _Version(rows=len(labels.y), names=labels.classes, exact=labels.exact, layers=[stem]).save(folder, stem)
        return _Version.model_validate_json(folder.path(f"{stem}.json").read_bytes())

    def save(self, folder: Folder, stem: str) -> None:
        folder.write(f"{stem}.json", self.model_dump_json().encode())

    def values(self, folder: Folder, rows: Ints) -> Ints:
        """The packed label of each of `rows`, which are in order."""
        values = np.zeros(len(rows), np.int64)
        for layer in self.layers:
            entries = _under(folder.load_array(layer), rows)
            values[np.searchsorted(rows, entries >> _HALF)] = entries & _LOW
        return values

    def layers_with(self, folder: Folder, entries: Ints, name: str) -> list[str]:
        """Store `entries` as the top layer, and give the layers that then count."""
        layers = list(self.layers)
        while layers and len(below := folder.load_array(layers[-1])) <= 2 * len(entries):
            both = np.concatenate([entries, below])
            entries = both[np.unique(both >> _HALF, return_index=True)[1]]
            layers.pop()
        folder.save_array(name, entries)
        return [*layers, name]


def read_labels(folder: Folder, file: str) -> Labels:
    if file.endswith(".npz"):
        return Labels.load(folder.path(file))
    version = _Version.open(folder, file)
    values = np.zeros(version.rows, np.int32)
    for entries in map(folder.load_array, version.layers):
        values[entries >> _HALF] = entries & _LOW
    return Labels.of(version.names, *_unpacked(values), exact=version.exact)


@dataclass(frozen=True)
class Post:
    labels: Mapping[str, str | None]
    """By item id. None removes a label."""
    rename: Mapping[str, str] = field(default_factory=dict)
    chosen: Mapping[str, bool] = field(default_factory=dict)
    """Whether a policy chose each item, as exported labels say. This overrules selections and earlier flags."""
    picked: Mapping[str, bool] = field(default_factory=dict)
    """The same from a selection's sheet, which says nothing about a label that an item already has."""


@dataclass(frozen=True)
class Change:
    labels: Mapping[int, str | None]
    """By row. None or a blank removes a label."""
    rename: Mapping[str, str]
    """This is applied first."""
    picked: Collection[int] = ()
    """Rows that are `chosen` if they gain a label. A corrected label keeps its flag."""
    chosen: Mapping[int, bool] = field(default_factory=dict)
    """By row. This overrules `picked`, and the flag that a label had."""


@dataclass(frozen=True)
class Changed:
    file: str
    label_counts: LabelCounts
    notes: list[str]


def write_change(index: ItemIndex, file: str, label_counts: LabelCounts, change: Change) -> Changed:
    """Store the version that follows the one in `file`, whose counts are `label_counts`."""
    folder = index.folder
    old = _Version.open(folder, file)
    new_name = renamed(list(label_counts.classes), change.rename, old.exact)
    posted = {row: name for row, name in change.labels.items() if name and name.strip()}
    spelling = class_names(Counter(posted.values()), list(new_name.values()), old.exact)
    names = [new_name.get(name, name) for name in old.names]
    names += sorted(set(spelling.values()) - set(names))
    code = {name: position for position, name in enumerate(names)}

    changed = np.array(sorted(change.labels), int)
    rows = index.with_groups(changed)
    y, chosen = _unpacked(old.values(folder, rows))
    before = Labels.of(names, y, chosen)
    at = np.searchsorted(rows, changed)
    y[at] = [code[spelling[posted[row]]] if row in posted else UNLABELLED for row in changed.tolist()]
    chosen |= np.isin(rows, list(change.picked)) & ~before.labelled
    chosen[at] = [change.chosen.get(row, flag) for row, flag in zip(changed.tolist(), chosen[at], strict=True)]
    after = Labels.of(names, y, chosen)
    counts = (labels.label_counts(index.in_test[rows], index.groups[rows]) for labels in (before, after))
    label_counts = _recounted(label_counts, new_name, *counts)

    # A random name, because a transaction that fails leaves its files behind.
    stem = f"labels-{secrets.token_hex(8)}"
    layers = old.layers_with(folder, _entries(changed, _packed(y[at], after.chosen[at])), stem)
    old.model_copy(update={"names": names, "layers": layers}).save(folder, stem)
    asked = {name: new_name[each] for each, name in change.rename.items() if each in new_name}
    return Changed(f"{stem}.json", label_counts, [note] if (note := merge_note(asked | spelling)) else [])


def _recounted(whole: LabelCounts, new_name: Mapping[str, str], before: LabelCounts, after: LabelCounts) -> LabelCounts:
    """The counts of the `whole`, once some of its groups have gone from `before` to `after`."""
    classes = Counter(after.classes)
    classes.subtract(before.classes)
    for name, count in whole.classes.items():
        classes[new_name[name]] += count
    check_class_count(len(+classes))
    free = [each.testable if each.groups is None else each.groups for each in (whole, before, after)]
    groups, chosen = free[0] - free[1] + free[2], whole.chosen - before.chosen + after.chosen
    counts = {
        "classes": {name: classes[name] for name in sorted(+classes, key=natural_order)},
        "test_rows": whole.test_rows - before.test_rows + after.test_rows,
        "chosen": chosen,
        "groups": groups if groups < classes.total() - chosen else None,
    }
    return whole.model_copy(update=counts)
