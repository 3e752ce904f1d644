"""A zip of images. Members are read as streams; nothing is written under a name from the archive."""

import io
import os
import posixpath
import unicodedata
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from core.data.copies import originals
from core.data.dataset import Dataset
from core.data.inputs import Canvas, Packed, Photos, Pixels
from core.data.labels import class_key, natural_order
from core.data.limits import MAX_IMAGE_BYTES, MAX_IMAGES, MAX_NAME_LENGTH
from core.data.quoting import counted, quoted, storable
from core.data.readers import roles
from core.data.readers.damage import ZIP_DAMAGE
from core.data.readers.delimited import read_delimited
from core.data.readers.duplicates import with_copies_grouped
from core.data.readers.folders import read_folders
from core.data.readers.listing import Listing, read_listing
from core.data.readers.picture import SMALL_SIDE, SUFFIXES, Picture, Unreadable, read_picture
from core.data.readers.sheet import Sheet
from core.data.readers.spool import Spool
from core.data.readers.zips import name_encoding, open_zip
from core.errors import BadData, some
from core.monitor import Monitor
from core.specs.dataset import ImportOptions

Members = dict[str, zipfile.ZipInfo]

_TABLES = (".csv", ".tsv")
_MAX_TABLES = 20
_MAX_THREADS = 4
_BLOCK = 64


@dataclass(frozen=True)
class _Decoded:
    paths: list[str]
    images: Photos | Pixels
    fingerprints: list[bytes]


def read_photos(path: Path, options: ImportOptions, scratch: Path, monitor: Monitor) -> Dataset:
    with open_zip(path, encoding=name_encoding(path)) as archive:
        images, tables = _sorted_out(_members(archive, monitor), monitor)
        # Before the slow part, so that a fault in a label file is reported at once.
        listing = read_listing(_sheets(archive, tables, options, monitor), list(images), options, monitor)
        decoded = _decode(archive, images, scratch, monitor)
    places = read_folders(decoded.paths, monitor)
    names = _class_names(decoded.paths, places.classes, listing, monitor)
    dataset = Dataset.of(
        decoded.images,
        roles.labels_of(pl.Series("label", names, pl.String), options, monitor),
        Packed.of(decoded.paths),
        roles.groups_of(pl.Series([listing.groups.get(each) for each in decoded.paths], dtype=pl.String)),
        np.array(places.in_test),
    )
    return with_copies_grouped(dataset, monitor, originals(decoded.fingerprints))


def _members(archive: zipfile.ZipFile, monitor: Monitor) -> Members:
    """The user's own files by path, in natural order, which does not depend on the program that zipped them."""
    files = [member for member in archive.infolist() if not member.filename.endswith(("/", "\\"))]
    members: Members = {}
    repeated = []
    for member in files:
        parts = unicodedata.normalize("NFC", storable(member.filename)).replace("\\", "/").split("/")
        parts = [part for part in parts if part not in ("", ".", "..")]
        if any(part.startswith(".") or part.lower() in ("__macosx", "thumbs.db", "desktop.ini") for part in parts):
            continue
        path = "/".join(parts)
        if len(path) > MAX_NAME_LENGTH:
            raise BadData(f"The path {quoted(path)} is over {MAX_NAME_LENGTH:,} characters long. Shorten it.")
        if path in members:
            repeated.append(path)
        members[path] = member
    if repeated:
        monitor.note(f"The zip holds several files at the same path, and the last is used: {some(repeated)}.")
    return {path: members[path] for path in sorted(members, key=natural_order)}


def _sorted_out(members: Members, monitor: Monitor) -> tuple[Members, Members]:
    """The images and the tables."""
    images: Members = {}
    tables: Members = {}
    others = []
    for path, member in members.items():
        suffix = posixpath.splitext(path)[1].lower()
        if suffix in SUFFIXES:
            images[path] = member
        # A competition's sample submission has the form of a label file, and made-up labels.
        elif suffix in _TABLES and "submission" not in path.lower() and len(tables) < _MAX_TABLES:
            tables[path] = member
        else:
            others.append(path)
    if not images:
        held = f"only {some(list(members))}" if members else "nothing"
        raise BadData(
            f"The zip holds no images, but {held}. Zip JPEG, PNG, TIFF, BMP, GIF or WebP files, "
            "or upload a table by itself, as CSV, xlsx or Parquet."
        )
    if len(images) > MAX_IMAGES:
        raise BadData(f"The zip holds {len(images):,} images, and the limit is {MAX_IMAGES:,}. Split it.")
    if others:
        monitor.note(f"Skipped {counted(len(others), 'file')} of other kinds: {some(others)}.")
    return images, tables


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.file_size > MAX_IMAGE_BYTES:
        raise Unreadable(f"larger than the limit of {MAX_IMAGE_BYTES >> 20} MiB")
    try:
        with archive.open(member) as file:
            return file.read(member.file_size + 1)
    except ZIP_DAMAGE as error:
        raise Unreadable("damaged inside the zip") from error


def _sheets(archive: zipfile.ZipFile, tables: Members, options: ImportOptions, monitor: Monitor) -> dict[str, Sheet]:
    sheets = {}
    for path, member in tables.items():
        try:
            file = io.BytesIO(_read(archive, member))
            sheets[path] = read_delimited(file, options, Monitor(), expect_header=False)
        except (BadData, Unreadable) as error:
            monitor.note(f"Skipped {quoted(path)}, so no labels come from it: {error}")
    return sheets


def _pictures(archive: zipfile.ZipFile, members: list[zipfile.ZipInfo], monitor: Monitor) -> Iterator[Picture | str]:
    """Each picture in order, or the reason to skip it."""

    def attempt(member: zipfile.ZipInfo) -> Picture | str:
        try:
            return read_picture(_read(archive, member))
        except Unreadable as reason:
            return str(reason)

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        for start in range(0, len(members), _BLOCK):
            monitor.progress(start / len(members))
            yield from pool.map(attempt, members[start : start + _BLOCK])


def _decode(archive: zipfile.ZipFile, members: Members, scratch: Path, monitor: Monitor) -> _Decoded:
    spool = Spool(scratch / "photos")
    paths, lengths, fingerprints, sizes, grey = [], [0], [], set(), True
    skipped = defaultdict(list)
    for path, picture in zip(members, _pictures(archive, list(members.values()), monitor), strict=True):
        if isinstance(picture, str):
            skipped[picture].append(path)
            continue
        spool.append(picture.file)
        paths.append(path)
        lengths.append(len(picture.file))
        fingerprints.append(picture.fingerprint)
        sizes.add(picture.size)
        grey &= picture.grey
    reports = [f"Skipped {counted(len(which), 'file')} as {why}: {some(which, 20)}." for why, which in skipped.items()]
    if not paths:
        raise BadData(f"No image in the zip can be read. {' '.join(reports)} Check the files, and zip them again.")
    for report in reports:
        monitor.note(report)
    photos = Photos(Packed(spool.array(np.uint8), np.cumsum(lengths)), 1 if grey else 3)
    width, height = sizes.pop()
    if sizes or max(width, height) > SMALL_SIDE:
        return _Decoded(paths, photos, fingerprints)
    pixels = Spool(scratch / "pixels")
    for batch in photos.batches(Canvas(height=height, width=width, channels=photos.channels), 4096):
        monitor.progress(1)
        pixels.append(batch)
    return _Decoded(paths, Pixels(pixels.array(np.uint8).reshape(len(paths), height, width, -1)), fingerprints)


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
