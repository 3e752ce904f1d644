"""A zip of images. Members are read as streams; nothing is written under a name from the archive."""

import zipfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from core.arrays import blocks
from core.data.copies import originals
from core.data.dataset import Dataset
from core.data.inputs import ImageSize, Packed, Photos, Pixels
from core.data.labels import class_key
from core.data.limits import MAX_IMAGE_BYTES, MAX_IMAGES
from core.data.readers import roles
from core.data.readers.archives import DAMAGE, Members, members, name_encoding, open_zip
from core.data.readers.folders import read_folders
from core.data.readers.formats import TABLE_SUFFIXES, read_sheet
from core.data.readers.listing import Listing, read_listing
from core.data.readers.picture import SMALL_SIDE, SUFFIXES, Picture, Unreadable, read_picture
from core.data.readers.sheet import Sheet
from core.errors import BadData
from core.machine import cores
from core.monitor import Monitor
from core.specs.dataset import ImportOptions
from core.wording import counted, format_list, quoted

_MAX_TABLES = 20
_MAX_THREADS = 4
_BLOCK = 64


@dataclass(frozen=True)
class _Decoded:
    paths: list[str]
    images: Photos | Pixels
    fingerprints: list[bytes]


def read_photos(path: Path, options: ImportOptions, scratch: Path, monitor: Monitor) -> Dataset:
    with open_zip(path, encoding=options.encoding or name_encoding(path, monitor)) as archive:
        images, tables = _sorted_out(members(archive, monitor), monitor)
        # Before the slow part, so that a fault in a label file is reported at once.
        listing = read_listing(_sheets(archive, tables, options, monitor), list(images), options, monitor)
        decoded = _decode(archive, images, scratch, monitor)
    places = read_folders(decoded.paths, monitor)
    folders = pl.Series(places.classes, dtype=pl.String)
    if options.unlabelled:
        folders = roles.without_marks(folders, options, monitor)
    names = _class_names(decoded.paths, folders.to_list(), listing, monitor)
    chosen = np.array([path in listing.chosen for path in decoded.paths])
    dataset = Dataset.of(
        decoded.images,
        roles.labels_of(pl.Series("label", names, pl.String), options, monitor, chosen),
        Packed.of(decoded.paths),
        roles.groups_of(pl.Series([listing.groups.get(each) for each in decoded.paths], dtype=pl.String)),
        np.array(places.in_test),
    )
    return roles.with_copies_grouped(dataset, monitor, originals(decoded.fingerprints))


def _sorted_out(files: Members, monitor: Monitor) -> tuple[Members, Members]:
    """The images and the tables."""
    images = {path: member for path, member in files.items() if path.lower().endswith(SUFFIXES)}
    tables: Members = {}
    for suffix in TABLE_SUFFIXES:
        # A competition's sample submission has the form of a label file, and made-up labels.
        found = [path for path in files if path.lower().endswith(suffix) and "submission" not in path.lower()]
        tables |= {path: files[path] for path in found[: _MAX_TABLES - len(tables)]}
    others = [path for path in files if path not in images and path not in tables]
    if len(images) > MAX_IMAGES:
        raise BadData(f"The zip holds {len(images):,} images, and the limit is {MAX_IMAGES:,}. Split it.")
    if others:
        monitor.note(f"Skipped {counted(len(others), 'file')} of other kinds: {format_list(others)}.")
    return images, tables


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.file_size > MAX_IMAGE_BYTES:
        raise Unreadable(f"larger than the limit of {MAX_IMAGE_BYTES >> 20} MiB")
    try:
        with archive.open(member) as file:
            return file.read(member.file_size + 1)
    except DAMAGE as error:
        raise Unreadable("damaged inside the zip") from error


def _sheets(archive: zipfile.ZipFile, tables: Members, options: ImportOptions, monitor: Monitor) -> dict[str, Sheet]:
    sheets = {}
    for path, member in tables.items():
        try:
            sheets[path] = read_sheet(_read(archive, member), options, reading := Monitor())
        except (BadData, Unreadable) as error:
            monitor.note(f"Skipped {quoted(path)}, so no labels come from it: {error}")
        else:
            for note in filter(lambda note: "option encoding" in note, reading.notes):
                monitor.note(f"In {quoted(path)}: {note}")
    return sheets


def _pictures(archive: zipfile.ZipFile, files: list[zipfile.ZipInfo], monitor: Monitor) -> Iterator[Picture | str]:
    """Each picture in order, or the reason to skip it."""

    def attempt(member: zipfile.ZipInfo) -> Picture | str:
        try:
            return read_picture(_read(archive, member))
        except Unreadable as reason:
            return str(reason)

    with ThreadPoolExecutor(min(cores(), _MAX_THREADS)) as pool:
        for part in blocks(len(files), _BLOCK):
            monitor.progress(part.start / len(files))
            yield from pool.map(attempt, files[part])


def _decode(archive: zipfile.ZipFile, files: Members, scratch: Path, monitor: Monitor) -> _Decoded:
    paths, lengths, fingerprints, sizes, grey = [], [0], [], set(), True
    skipped = defaultdict(list)
    with (scratch / "photos").open("wb") as file:
        for path, picture in zip(files, _pictures(archive, list(files.values()), monitor), strict=True):
            if isinstance(picture, str):
                skipped[picture].append(path)
                continue
            file.write(picture.file)
            paths.append(path)
            lengths.append(len(picture.file))
            fingerprints.append(picture.fingerprint)
            sizes.add(picture.size)
            grey &= picture.grey
    reports = [
        f"Skipped {counted(len(which), 'file')} as {why}: {format_list(which, 20)}." for why, which in skipped.items()
    ]
    if not paths:
        raise BadData(f"No image in the zip can be read. {' '.join(reports)} Check the files, and zip them again.")
    for report in reports:
        monitor.note(report)
    photos = Photos(Packed(np.memmap(scratch / "photos", np.uint8, "r"), np.cumsum(lengths)), 1 if grey else 3)
    width, height = sizes.pop()
    if sizes or max(width, height) > SMALL_SIDE:
        return _Decoded(paths, photos, fingerprints)
    with (scratch / "pixels").open("wb") as file:
        for batch in photos.batches(ImageSize(height=height, width=width, channels=photos.channels), 4096):
            monitor.progress(1)
            file.write(batch.tobytes())
    pixels = np.memmap(scratch / "pixels", np.uint8, "r").reshape(len(paths), height, width, -1)
    return _Decoded(paths, Pixels(pixels), fingerprints)


def _class_names(paths: list[str], folders: list[str | None], listing: Listing, monitor: Monitor) -> list[str | None]:
    """A label file overrules the folders. They still label the images it omits, if they use its classes."""
    if not listing.labels:
        monitor.note(
            "Labels come from the folders' names; images outside a class's folder are unlabelled."
            if any(folders)
            else "The images are unlabelled. Labels can come from a folder for each class, or from a CSV file with "
            "the columns file and label."
        )
        return folders
    classes = {class_key(name) for name in listing.labels.values() if name}
    agree = not classes or any(class_key(name) in classes for name in set(folders) if name)
    return [
        listing.labels.get(path) or (folder if agree else None) for path, folder in zip(paths, folders, strict=True)
    ]
