"""One version of a dataset's labels."""

import hashlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from core.arrays import Ints, Mask
from core.data.limits import MAX_CLASSES, MAX_NAME_LENGTH
from core.data.quoting import quoted, storable
from core.errors import BadData, some
from core.specs.dataset import Census, class_key

UNLABELLED = -1


def natural_order(name: str) -> tuple[list[str | tuple[int, str]], str]:
    """A sort key that puts "9" before "10"."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [(len(part.lstrip("0")), part.lstrip("0")) if i % 2 else part for i, part in enumerate(parts)], name


def class_names(counts: Mapping[str, int], existing: Sequence[str] = ()) -> dict[str, str]:
    """The class that each spelling stands for: an `existing` one, else the commonest spelling of it."""
    trimmed: Counter[str] = Counter()
    for name, count in counts.items():
        trimmed[storable(name.strip())] += count
    preferred = [*existing, *sorted(trimmed, key=lambda name: (-trimmed[name], name))]
    spelling = {class_key(name): name for name in reversed(preferred)}
    if long := [name for name in trimmed if len(name) > MAX_NAME_LENGTH]:
        raise BadData(f"The label {quoted(long[0])} is over {MAX_NAME_LENGTH:,} characters long. Shorten it.")
    return {name: spelling[class_key(storable(name))] for name in counts}


def _undecimal(name: str, known: set[str]) -> str:
    """The `known` class 1 for 1.0, which is how pandas writes whole numbers in a column with blanks."""
    whole = re.fullmatch(r"(-?[0-9]+)\.0", name)
    return whole[1] if whole and whole[1] in known and name not in known else name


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
        if len(classes) > MAX_CLASSES:
            raise BadData(
                f"The labels name {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. "
                "Check that they are classes, not ids or measurements, or merge some."
            )
        index = {name: position for position, name in enumerate(classes)}
        recode = np.array([*(index.get(name, UNLABELLED) for name in names), UNLABELLED], np.int32)
        return cls(tuple(classes), recode[codes], labelled & (False if chosen is None else chosen))

    def updated(self, changes: Mapping[int, str | None], rename: Mapping[str, str], picked: Mask) -> Self:
        """Rename classes, then set labels by row. None or a blank removes one.

        A row that gains a label is `chosen` if `picked` [rows] says so; a corrected one keeps its flag.
        """
        renamed = self._renamed(rename)
        known = set(renamed)
        posted = {row: _undecimal(name.strip(), known) for row, name in changes.items() if name and name.strip()}
        spelling = class_names(Counter(posted.values()), renamed)
        code = {name: len(renamed) + offset for offset, name in enumerate(spelling)}
        y = self.y.copy()
        y[list(changes)] = UNLABELLED
        y[list(posted)] = [code[name] for name in posted.values()]
        return self.of([*renamed, *spelling.values()], y, np.where(self.labelled, self.chosen, picked))

    def _renamed(self, rename: Mapping[str, str]) -> list[str]:
        """The new name of each class. All renames happen at once, so two classes can swap names."""
        known = set(map(class_key, self.classes))
        if unknown := [old for old in rename if class_key(old) not in known]:
            present = f"The classes are {some(self.classes)}." if known else "Nothing is labelled yet."
            raise BadData(f"There is no class {some(unknown)} to rename. {present}")
        if blank := [old for old, new in rename.items() if not new.strip()]:
            raise BadData(f"The new name for {some(blank)} is blank. To remove a label, set it to null.")
        new = {class_key(old): name for old, name in rename.items()}
        untouched = [name for name in self.classes if class_key(name) not in new]
        spelling = class_names(Counter(new.values()), untouched)
        return [spelling[new[key]] if (key := class_key(name)) in new else name for name in self.classes]

    @property
    def labelled(self) -> Mask:
        return self.y != UNLABELLED

    def names(self, rows: Ints) -> list[str | None]:
        return [None if code == UNLABELLED else self.classes[code] for code in self.y[rows].tolist()]

    def digest(self) -> str:
        return hashlib.sha256(np.asarray(self.y, np.int32).tobytes()).hexdigest()[:16]

    def census(self, in_test: Mask, groups: Ints) -> Census:
        testable = self.labelled & ~self.chosen
        free = len(np.setdiff1d(groups[testable], groups[self.chosen]))
        counts = np.bincount(self.y[self.labelled], minlength=len(self.classes))
        return Census(
            classes=dict(zip(self.classes, counts.tolist(), strict=True)),
            test_rows=int((testable & in_test).sum()),
            chosen=int(self.chosen.sum()),
            groups=free if free < testable.sum() else None,
        )

    def save(self, path: Path) -> None:
        np.savez_compressed(path, classes=np.array(self.classes, str), y=self.y, chosen=self.chosen)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path, allow_pickle=False) as stored:
            return cls(tuple(stored["classes"].tolist()), stored["y"], stored["chosen"])
