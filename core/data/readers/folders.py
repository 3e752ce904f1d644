"""What the folders of a zip say about its images: their classes, and which are for testing."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from core.monitor import Monitor
from core.wording import format_list

_TRAIN = {"train", "training"}
_TEST = {"test", "testing"}
_VALIDATION = {"val", "valid", "validation", "eval"}
_PARTS = _TRAIN | _TEST | _VALIDATION
_UNLABELLED = re.compile(r"(?i)(_|test[-_ ])?unlabell?ed([-_ ]?(set|data|images|imgs|test))?|(no|to)[-_ ]label")
_VARIANT = re.compile(r"(train|test|val)[-_ ]?(?:[0-9]+|set|data|images|imgs)", re.IGNORECASE)
_TO_PREDICT = re.compile(
    r"(test(ing)?|val(id(ation)?)?|(to[-_ ]?)?pred(ict(ions?)?)?|inference)[-_ ]?([0-9]*|set|data|images|imgs)", re.I
)
_GENERIC = {"images", "image", "imgs", "img", "photos", "pictures", "data"}

Folders = tuple[str, ...]


@dataclass(frozen=True)
class Places:
    classes: list[str | None]
    in_test: list[bool]


def read_folders(paths: Sequence[str], monitor: Monitor) -> Places:
    """One entry for each of the images at `paths`."""
    folders = [tuple(path.split("/")[:-1]) for path in paths]
    parts = _part_names({name for each in set(folders) for name in each})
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
        if not any(map(_UNLABELLED.fullmatch, each))
    }
    inner = {each: names for each, names in inner.items() if names}
    aside = _to_predict(inner, part, monitor)
    classes = _classes({each: names for each, names in inner.items() if each not in aside}, monitor)
    return Places([classes.get(each) for each in folders], [part.get(each) in test for each in folders])


def _part_names(names: set[str]) -> dict[str, str]:
    """Folders like seg_train and seg_test, or test1 beside train, with the part that each stands for."""
    alike: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for name in names:
        words = re.split(r"[-_ ]", name.casefold())
        if len(words) > 1 and len(said := _PARTS.intersection(words)) == 1:
            alike[tuple(word for word in words if word not in said)][name] = min(said)
    parts = {name: part for found in alike.values() if len(set(found.values())) > 1 for name, part in found.items()}
    numbered = {name: found[1].lower() for name in names if (found := _VARIANT.fullmatch(name))}
    # test1/ and test2/ by themselves may be two classes.
    return parts | (numbered if _TRAIN & {name.casefold() for name in (*names, *numbered.values())} else {})


def _name_at(folders: Folders, depth: int) -> str:
    return folders[depth].casefold() if depth < len(folders) else ""


def _shared_depth(distinct: set[Folders]) -> int:
    """How many outer folders hold all the images."""
    levels = [len(set(names)) == 1 for names in zip(*distinct, strict=False)]
    return [*levels, False].index(False)


def _split_depth(distinct: set[Folders]) -> int | None:
    """Where train/ and test/ are. Beside car/ and bus/, train/ is a class, unless it alone holds class folders."""
    for depth in range(max(map(len, distinct))):
        named = [each for each in distinct if each[depth:] and not _UNLABELLED.fullmatch(each[depth])]
        names = {_name_at(each, depth) for each in named}
        nested = [_name_at(each, depth) for each in named if each[depth + 1 :]]
        holds_classes = len(nested) > 1 and _TRAIN.issuperset(nested)
        if names and (names <= _PARTS or holds_classes or (names & _TRAIN and names & (_TEST | _VALIDATION))):
            return depth
    return None


def _test_names(parts: set[str], monitor: Monitor) -> set[str]:
    test = (parts & _TEST or parts & _VALIDATION) if len(parts) > 1 else set()
    if test:
        monitor.note(
            f"The dataset's own test part is in {format_list(sorted(test))}; all other images are for training."
        )
    return test


def _to_predict(inner: dict[Folders, Folders], part: dict[Folders, str], monitor: Monitor) -> set[Folders]:
    """Folders beside the parts, the test part's only one if that is no class, or test/ beside two classes or more."""
    trained = {names for each, names in inner.items() if part.get(each) in _TRAIN}
    tested = {each for each in inner if part.get(each) in _TEST}
    aside = {
        each
        for each, names in inner.items()
        if each not in part and (len(trained) > 1 or _TO_PREDICT.fullmatch(re.sub(r"^\w+_(?=pred)", "", names[0])))
    }
    if (
        len(trained) > 1
        and len(tested) == 1
        and inner[min(tested)][0].casefold() not in {names[0].casefold() for names in trained}
    ):
        aside |= tested
    if not aside or not (part or len({names for each, names in inner.items() if each not in aside}) > 1):
        return set()
    monitor.note(
        f"Taken for images to predict, and so unlabelled: {format_list(sorted({inner[each][0] for each in aside}))}. "
        "If that is a class, rename the folder or list its images in a label file."
    )
    return aside


def _classes(inner: dict[Folders, Folders], monitor: Monitor) -> dict[Folders, str]:
    """The outermost folder that tells images apart names their class."""
    while len({names[0] for names in inner.values()}) == 1:
        deeper = {each: names[1:] for each, names in inner.items() if names[1:]}
        if not deeper and next(iter(inner.values()))[0].casefold() not in _GENERIC:
            break
        inner = deeper
    if nested := sorted("/".join(each) for each, names in inner.items() if names[1:]):
        monitor.note(f"Folders inside a class's folder belong to that class: {format_list(nested)}.")
    return {each: names[0] for each, names in inner.items()}
