"""What the folders of a zip say about its images: their classes, and which are for testing."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from core.errors import some
from core.monitor import Monitor

_TRAIN = {"train", "training"}
_TEST = {"test", "testing"}
_VALIDATION = {"val", "valid", "validation"}
_PARTS = _TRAIN | _TEST | _VALIDATION
_UNLABELLED = {"unlabelled", "unlabeled", "_unlabelled", "_unlabeled"}
_GENERIC = {"images", "image", "imgs", "img", "photos", "pictures", "data"}

Folders = tuple[str, ...]


@dataclass(frozen=True)
class Places:
    classes: list[str | None]
    in_test: list[bool]


def read_folders(paths: Sequence[str], monitor: Monitor) -> Places:
    """One entry for each of the images at `paths`."""
    folders = [tuple(path.split("/")[:-1]) for path in paths]
    parts = _compound_parts({name for each in set(folders) for name in each})
    folders = [tuple(parts.get(name, name) for name in each) for each in folders] if parts else folders
    distinct = set(folders)
    wrapping = _shared_depth(distinct)
    depth = _split_depth(distinct)
    part = {each: name for each in distinct if depth is not None and (name := _name_at(each, depth)) in _PARTS}
    test = _test_names(set(part.values()), monitor)
    # Archives that were packed twice have train/train/ and test/test/.
    doubled = all(_name_at(each, (depth or 0) + 1) == name for each, name in part.items())
    part_depths = range(depth, depth + 1 + doubled) if depth is not None else ()

    inner = {
        each: tuple(
            name for index, name in enumerate(each) if index >= wrapping and not (index in part_depths and each in part)
        )
        for each in distinct
        if _UNLABELLED.isdisjoint(name.casefold() for name in each)
    }
    classes = _classes({each: names for each, names in inner.items() if names}, monitor)
    return Places([classes.get(each) for each in folders], [part.get(each) in test for each in folders])


def _compound_parts(names: set[str]) -> dict[str, str]:
    """Folders like seg_train and seg_test, or training_set and test_set, with the part that each stands for."""
    alike: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for name in names:
        words = re.split(r"[-_ ]", name.casefold())
        if len(words) > 1 and len(parts := _PARTS.intersection(words)) == 1:
            alike[tuple(word for word in words if word not in parts)][name] = min(parts)
    return {name: part for found in alike.values() if len(set(found.values())) > 1 for name, part in found.items()}


def _name_at(folders: Folders, depth: int) -> str:
    return folders[depth].casefold() if depth < len(folders) else ""


def _shared_depth(distinct: set[Folders]) -> int:
    """How many outer folders hold all the images."""
    levels = [len(set(names)) == 1 for names in zip(*distinct, strict=False)]
    return [*levels, False].index(False)


def _split_depth(distinct: set[Folders]) -> int | None:
    """Where train/ and test/ are. Beside car/ and bus/, train/ is a class."""
    for depth in range(max(map(len, distinct))):
        names = {_name_at(each, depth) for each in distinct} - {""} - _UNLABELLED
        if names and (names <= _PARTS or (names & _TRAIN and names & (_TEST | _VALIDATION))):
            return depth
    return None


def _test_names(parts: set[str], monitor: Monitor) -> set[str]:
    test = (parts & _TEST or parts & _VALIDATION) if len(parts) > 1 else set()
    if test:
        monitor.note(f"The dataset's own test part is in {some(sorted(test))}; all other images are for training.")
    return test


def _classes(inner: dict[Folders, Folders], monitor: Monitor) -> dict[Folders, str]:
    """The outermost folder that tells images apart names their class."""
    while len({names[0] for names in inner.values()}) == 1:
        deeper = {each: names[1:] for each, names in inner.items() if names[1:]}
        if not deeper and next(iter(inner.values()))[0].casefold() not in _GENERIC:
            break
        inner = deeper
    if nested := sorted("/".join(each) for each, names in inner.items() if names[1:]):
        monitor.note(f"Folders inside a class's folder belong to that class: {some(nested)}.")
    return {each: names[0] for each, names in inner.items()}
