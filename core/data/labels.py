"""One version of a dataset's labels."""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from core.arrays import Ints, Mask
from core.data.cells import MISSING
from core.data.limits import MAX_CLASSES, MAX_NAME_LENGTH
from core.errors import BadData
from core.specs.dataset import LabelCounts
from core.wording import format_list, quoted, storable

UNLABELLED = -1
HISTORY_COLUMNS = ("chosen", "audit")
"""What exported labels and a selection's sheet call the column that says how a row came to be labelled."""
# A spreadsheet saves these in its user's language.
_TRUE = {"true", "t", "yes", "y", "1", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"}
_FALSE = {"false", "f", "no", "n", "0", "falsch", "faux", "falso", "onwaar"}


def natural_order(name: str) -> tuple[list[str | tuple[int, str]], str]:
    """A sort key that puts "9" before "10"."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [(len(part.lstrip("0")), part.lstrip("0")) if i % 2 else part for i, part in enumerate(parts)], name


def whole_number(text: str) -> str | None:
    """`12` for 12.0, +12 or 1.2e+01, as pandas and NumPy write it. Leading zeros stay, as 007 is a code."""
    text = re.sub(r"\d", lambda digit: str(int(digit[0])), text)
    if re.fullmatch(r"-?[0-9](\.[0-9]+)?e\+0[0-9]", text) and float(text).is_integer():
        return str(int(float(text)))
    whole = re.fullmatch(r"(?:\+|(-))?([0-9]+)(?:\.0+)?", text)
    return (whole[1] or "") + whole[2] if whole else None


def class_key(name: str, exact: bool = False) -> str:
    """Equal for the spellings of one class.

    Outer spaces and how Unicode composes a letter never count. Unless `exact`, nor do letter case, runs of spaces,
    a closing full stop, how a whole number is written, or the order of a list such as `red;blue`.
    """
    name = unicodedata.normalize("NFC", storable(name.strip()))
    if exact:
        return name
    name = re.sub("[\u200b\u2060\ufeff]", "", name)  # These have no width, and come with pasted text.
    name = re.sub(r"(?<=\w)\.$", "", " ".join(name.casefold().split()))
    if whole := whole_number(name):
        return whole
    # Order does count in a decimal such as 1,2 and in a vector such as no;yes;no.
    parts = [part.strip() for part in re.split("[;,|]", name)]
    is_list = all(parts) and len(set(parts)) == len(parts) and any(map(str.isalpha, name))
    return ";".join(sorted(parts)) if is_list else name


def class_names(counts: Mapping[str, int], existing: Sequence[str] = (), exact: bool = False) -> dict[str, str]:
    """The class that each spelling stands for: an `existing` one, else the commonest spelling of it."""
    trimmed = {name: storable(name.strip()) for name in counts}
    total: Counter[str] = Counter()
    for name, count in counts.items():
        total[trimmed[name]] += count
    if long := [name for name in total if len(name) > MAX_NAME_LENGTH]:
        raise BadData(f"The label {quoted(long[0])} is over {MAX_NAME_LENGTH:,} characters long. Shorten it.")
    preferred = [*existing, *sorted(total, key=lambda name: (-total[name], name))]
    spelling, known = {class_key(name, exact): name for name in reversed(preferred)}, set(existing)
    return {name: short if short in known else spelling[class_key(short, exact)] for name, short in trimmed.items()}


def merge_note(spelling: Mapping[str, str]) -> str | None:
    """What `class_names` merged, if anything."""
    variants = defaultdict(list)
    for name in sorted(spelling):
        if class_key(name, exact=True) != class_key(spelling[name], exact=True):
            variants[spelling[name]].append(name)
    if not variants:
        return None
    shown = format_list(list(variants), show=lambda name: f"{format_list(variants[name], 4)} as {quoted(name)}")
    return f"Spellings of one class were merged: {shown}. To keep them apart, upload the data with exact_labels."


def match_classes(names: Sequence[str], among: Sequence[str], exact: bool = False) -> list[int | None]:
    """The position in `among` of each name: of the same spelling, else of the same class.

    Where either side tells two spellings of a class apart, only the same spelling matches.
    """
    same = {class_key(name, exact=True): index for index, name in enumerate(among)}
    ours, theirs = ([class_key(name, exact) for name in side] for side in (names, among))
    apart = {key for side in (ours, theirs) for key, count in Counter(side).items() if count > 1}
    alike = {key: index for index, key in enumerate(theirs) if key not in apart}
    return [same.get(class_key(name, exact=True), alike.get(key)) for name, key in zip(names, ours, strict=True)]


def renamed(classes: Sequence[str], rename: Mapping[str, str], exact: bool) -> dict[str, str]:
    """The new name of each class. All renames happen at once, so two classes can swap names."""
    found = dict(zip(rename, match_classes(list(rename), classes, exact), strict=True))
    if unknown := [old for old, index in found.items() if index is None]:
        present = f"The classes are {format_list(classes)}." if classes else "Nothing is labelled yet."
        raise BadData(f"There is no class {format_list(unknown)} to rename. {present}")
    if blank := [old for old, new in rename.items() if not new.strip()]:
        raise BadData(f"The new name for {format_list(blank)} is blank. To remove a label, set it to null.")
    new = {found[old]: name for old, name in rename.items()}
    untouched = [name for index, name in enumerate(classes) if index not in new]
    spelling = class_names(Counter(new.values()), untouched, exact)
    return {name: spelling[new[index]] if index in new else name for index, name in enumerate(classes)}


def check_class_count(count: int) -> None:
    if count > MAX_CLASSES:
        raise BadData(
            f"The labels name {count:,} classes, and the limit is {MAX_CLASSES:,}. "
            "Check that they are classes, not ids or measurements, or merge some."
        )


def chosen_flags(column: str, cells: Iterable[str | None]) -> dict[str, bool] | None:
    """For each filled cell of a `chosen` or `audit` column, whether it says that a policy chose the row.

    None for any other column, and for one that holds more than true and false.
    """
    words = {cell: class_key(cell) for cell in set(cells) if cell and cell.strip().casefold() not in MISSING}
    if column.casefold() not in HISTORY_COLUMNS or not set(words.values()) <= _TRUE | _FALSE:
        return None
    return {cell: (word in _TRUE) == (column.casefold() == "chosen") for cell, word in words.items()}


@dataclass(frozen=True)
class Labels:
    classes: tuple[str, ...]
    """In natural order. Each has at least one row."""
    y: Ints
    """[rows] index into `classes`, or UNLABELLED."""
    chosen: Mask
    """[rows] whether a selection policy chose this labelled row."""
    exact: bool = False
    """Whether spellings such as AA and Aa are different classes."""

    @classmethod
    def of(cls, names: Sequence[str], codes: Ints, chosen: Mask | None = None, exact: bool = False) -> Self:
        """From indices into `names`, which may repeat, go unused and come in any order."""
        labelled = codes != UNLABELLED
        used = np.flatnonzero(np.bincount(codes[labelled])).tolist()
        classes = sorted({names[code] for code in used}, key=natural_order)
        check_class_count(len(classes))
        index = {name: position for position, name in enumerate(classes)}
        recode = np.array([*(index.get(name, UNLABELLED) for name in names), UNLABELLED], np.int32)
        return cls(tuple(classes), recode[codes], labelled & (False if chosen is None else chosen), exact)

    @property
    def labelled(self) -> Mask:
        return self.y != UNLABELLED

    def names(self, rows: Ints) -> list[str | None]:
        return [None if code == UNLABELLED else self.classes[code] for code in self.y[rows].tolist()]

    def digest(self) -> str:
        return hashlib.sha256(np.asarray(self.y, np.int32).tobytes()).hexdigest()[:16]

    def label_counts(self, in_test: Mask, groups: Ints) -> LabelCounts:
        testable = self.labelled & ~self.chosen
        free = len(np.setdiff1d(groups[testable], groups[self.chosen]))
        counts = np.bincount(self.y[self.labelled], minlength=len(self.classes))
        return LabelCounts(
            classes=dict(zip(self.classes, counts.tolist(), strict=True)),
            test_rows=int((testable & in_test).sum()),
            chosen=int(self.chosen.sum()),
            groups=free if free < testable.sum() else None,
            exact=self.exact,
        )

    def save(self, path: Path) -> None:
        np.savez_compressed(path, classes=np.array(self.classes, str), y=self.y, chosen=self.chosen, exact=self.exact)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path, allow_pickle=False) as stored:
            return cls(tuple(stored["classes"].tolist()), stored["y"], stored["chosen"], bool(stored.get("exact")))
