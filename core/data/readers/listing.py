"""Label files inside a zip: tables that name its images, with or without their folder and extension."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

import numpy as np
import polars as pl

from core.data.labels import HISTORY_COLUMNS, class_key
from core.data.readers import roles
from core.data.readers.folders import read_folders
from core.data.readers.sheet import Sheet
from core.errors import BadData
from core.monitor import Monitor
from core.specs.dataset import ImportOptions
from core.wording import format_list, quoted

_SAMPLE_ROWS = 1_000
_LABEL_FILE = re.compile("label|class|annot|truth|train|test", re.IGNORECASE)
# Label Studio's addresses of a local file, and of an uploaded one, to whose name it adds a prefix.
_ADDRESS = re.compile(r"(?:.*[?&]d=|.*/upload/[0-9]+/([0-9a-f]{8}-)|(?=\w+://))([^?&]+)")
_CHOICE = re.compile(r"(?i)(.*\.)?choices?|labels")


@dataclass(frozen=True)
class Listing:
    """What the tables say, by the image's path. A blank cell is None."""

    labels: dict[str, str | None] = field(default_factory=dict)
    groups: dict[str, str | None] = field(default_factory=dict)
    chosen: set[str | None] = field(default_factory=set)


class _ImageFinder:
    """Finds images by any tail of their path."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._whole = {_key(path): path for path in paths}
        self._exact = set(paths)
        self._tails = defaultdict(list)
        for path in paths:
            for tail in _tails(_key(path)):
                for form in {tail, posixpath.splitext(tail)[0]}:
                    self._tails[form].append(path)

    def find(self, cell: str, table: str) -> list[str]:
        """The images that `cell` may mean, looking first in train/ for train.csv, then beside the table."""
        beside = posixpath.join(posixpath.dirname(table), cell)
        if beside in self._exact:
            return [beside]
        prefix, name = address.groups("") if (address := _ADDRESS.match(cell)) else ("", cell)
        key = _key(unquote(name) if address else name)
        found = self._tails.get(prefix + key) or self._tails.get(key, [])
        if len(found) > 1:
            nearer = (f"{posixpath.splitext(posixpath.basename(table))[0]}/{key}", beside)
            return next(filter(None, (self._tails.get(_key(each)) for each in nearer)), found)
        # A path from the user's own machine ends with the one in the zip.
        return found or [self._whole[tail] for tail in _tails(key) if tail in self._whole][:1]


def _key(path: str) -> str:
    return posixpath.normpath(unicodedata.normalize("NFC", path.strip()).replace("\\", "/")).casefold()


def _tails(path: str) -> Iterator[str]:
    parts = path.split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))


def read_listing(
    tables: Mapping[str, Sheet], paths: Sequence[str], options: ImportOptions, monitor: Monitor
) -> Listing:
    """`tables` and `paths` go by their place in the zip."""
    listing, index = Listing(), _ImageFinder(paths if tables else [])
    used, unused, absent, unmatched = [], [], [], []
    in_classes = bool(tables) and any(read_folders(paths, Monitor()).classes)
    for table, sheet in tables.items():
        files = _file_column(sheet, table, index, options)
        # Beside class folders, a table of sources or sizes is as likely as one of labels.
        may_guess = not in_classes or bool(_LABEL_FILE.search(posixpath.basename(table)))
        label, group = _other_columns(sheet, files, options, may_guess) if files else (None, None)
        names = (
            sheet.column(label)
            if label
            else _one_hot(sheet, [files, group, sheet.index], table)
            if files and may_guess
            else None
        )
        if not files or (names is None and not group):
            if not files and _other_columns(sheet, "", options, may_guess=False)[0]:
                unmatched.append(_no_match(sheet, table, paths))
            else:
                unused.append(table)
            continue
        cells = sheet.column(files).fill_null("").to_list()
        images = [_one_image(index, cell, table) for cell in cells]
        absent += [cell for cell, image in zip(cells, images, strict=True) if cell.strip() and not image]
        if names is not None:
            used.append(f"the {f'column {quoted(label)}' if label else 'one-hot columns'} of {quoted(table)}")
            names = roles.without_marks(names, options, monitor)
            for chosen in roles.history(sheet, roles.named(sheet, HISTORY_COLUMNS)).values():
                listing.chosen.update(images[row] for row in np.flatnonzero(chosen))
            _merge(listing.labels, images, names.to_list(), table, options.exact_labels)
        if group:
            _merge(listing.groups, images, roles.typed(sheet.column(group)).to_list(), table, exact=False)
    if unmatched and options.label_column and not listing.labels:
        raise BadData(unmatched[0])
    for note in unmatched:
        monitor.note(note)
    for option, found in (("label_column", listing.labels), ("group_column", listing.groups)):
        if (given := getattr(options, option)) and not found:
            raise BadData(
                f"{option} is {quoted(given)}, and the zip has no table with that column beside a column of "
                "the images' file names. Add one, or leave the option out."
            )
    if used:
        monitor.note(f"Labels come from {format_list(used, show=str)}.")
    if unused:
        monitor.note(
            f"Not used: {format_list(unused)}. A label file needs a column of the images' file names, and one that is "
            "named label, class or target, or by label_column."
        )
    if absent:
        monitor.note(f"Listed, but not among the images: {format_list(absent)}.")
    return listing


def _given(sheet: Sheet, name: str | None) -> str | None:
    """Of several tables, not all need to have a column."""
    try:
        return roles.find_column(sheet, "", name) if name else None
    except BadData:
        return None


def _file_column(sheet: Sheet, table: str, index: _ImageFinder, options: ImportOptions) -> str | None:
    """The column that names the most images. Row numbers can look like 1.jpg, so a tie goes to longer names."""
    if given := _given(sheet, options.id_column):
        return given
    scores = {}
    for column in sheet.columns(sheet.names, _SAMPLE_ROWS):
        hits = [cell for cell in set(column.drop_nulls()) if index.find(cell, table)]
        if hits and column.name.casefold() not in roles.LABEL_NAMES:
            scores[column.name] = (len(hits), sum(map(len, hits)))
    return max(scores, key=scores.__getitem__, default=None)


def _other_columns(sheet: Sheet, files: str, options: ImportOptions, may_guess: bool) -> tuple[str | None, str | None]:
    """The label column and the group column."""
    group = _given(sheet, options.group_column)
    if options.label_column:
        return _given(sheet, options.label_column), group
    taken = {files, group, sheet.index, *(_given(sheet, name) for name in options.ignore_columns)}
    rest = [name for name in sheet.names if name not in taken and name.casefold() not in HISTORY_COLUMNS]
    named = [
        name for name in (*roles.named(sheet, roles.LABEL_NAMES), *filter(_CHOICE.fullmatch, rest)) if name in rest
    ]
    return next(iter(named or (rest if may_guess and len(rest) == 1 else [])), None), group


def _one_hot(sheet: Sheet, taken: list[str | None], table: str) -> pl.Series | None:
    """The labels, if all other columns are classes that hold 0 or 1. Several ones give `red;blue`."""
    classes = [name for name in sheet.names if name not in taken]
    words = (cells.str.strip_chars().str.to_lowercase() for cells in sheet.columns(classes))
    flags = pl.DataFrame([cells.replace({"true": "1", "false": "0"}).cast(pl.Float64, strict=False) for cells in words])
    if len(classes) < 2 or not np.isin(ones := flags.to_numpy(), (0, 1)).all():
        return None
    # Roboflow has a column for the images that nobody has labelled.
    names = np.array(["" if name.casefold() == "unlabeled" else name for name in classes])
    return pl.Series(table, [";".join(filter(None, names[row == 1].tolist())) for row in ones])


def _no_match(sheet: Sheet, table: str, paths: Sequence[str]) -> str:
    first = [cells[0] or "" for cells in sheet.columns(sheet.names, 1)]
    example = next((cell for cell in first if re.search(r"[/\\]|\.[A-Za-z]{3,4}$", cell)), first[0])
    return (
        f"No column of {quoted(table)} names the images: it lists {quoted(example)}, and the archive holds "
        f"{format_list(paths, 2)}. Write the images' file names in it."
    )


def _one_image(index: _ImageFinder, cell: str, table: str) -> str | None:
    found = index.find(cell, table)
    if len(found) > 1:
        raise BadData(f"{quoted(table)} lists {quoted(cell)}, which fits {format_list(found)}. Write the whole path.")
    return found[0] if found else None


def _merge(
    found: dict[str, str | None], images: list[str | None], values: list[str | None], table: str, exact: bool
) -> None:
    for image, value in zip(images, values, strict=True):
        if image is None:
            continue
        earlier = found.get(image)
        if earlier and value and class_key(earlier, exact) != class_key(value, exact):
            raise BadData(
                f"{quoted(image)} is listed with both {quoted(earlier)} and, in {quoted(table)}, "
                f"{quoted(value)}. Keep one of them."
            )
        found[image] = earlier or value
