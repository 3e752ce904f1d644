"""Zip and tar archives and compressed files, held to a limit on what they unpack to."""

import bz2
import errno
import gzip
import lzma
import shutil
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, cast

import chardet

from core.data.labels import natural_order
from core.data.limits import GIB, MAX_IMAGES, MAX_NAME_LENGTH, MAX_UNPACKED_BYTES
from core.errors import BadData
from core.monitor import Monitor
from core.wording import format_list, quoted, shortened, storable

Members = dict[str, zipfile.ZipInfo]

DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)
"""What the standard library's archives and decompressors raise for damaged bytes."""
DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}

_ENCRYPTED = 0x1
_DEFLATE64 = 9
_UTF8_NAME = 0x800
_LEAST_CONFIDENCE = 0.1
_BLOCK_BYTES = 2**24
_TELLING_BYTES = 2**28


@contextmanager
def damage_refused(what: str, *errors: type[BaseException]) -> Iterator[None]:
    """`what` starts the message that `errors` are turned into. A full disk is no fault of the file."""
    try:
        yield
    except errors as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise BadData(f"{what} is cut short or damaged ({shortened(error)}). Save and upload it again.") from error


def _check_unpacked(size: float, limit: int) -> None:
    if size > limit:
        raise BadData(
            f"The file unpacks to about {size / GIB:,.1f} GiB, and the limit is {limit / GIB:g} GiB. Split it."
        )


def open_zip(file: Path, limit: int = MAX_UNPACKED_BYTES, encoding: str | None = None) -> zipfile.ZipFile:
    """A member never yields more than its declared size, so the declared sizes can be held to `limit`."""
    with damage_refused("The file", *DAMAGE), _names_in(encoding):
        archive = zipfile.ZipFile(file, metadata_encoding=encoding)
    with ExitStack() as closing:
        members = closing.enter_context(archive).infolist()
        _check_unpacked(sum(member.file_size for member in members), limit)
        if any(member.flag_bits & _ENCRYPTED for member in members):
            raise BadData("The file is protected by a password. Save it without one.")
        if any(member.compress_type == _DEFLATE64 for member in members):
            raise BadData("The file is compressed with Deflate64. Zip it again with Deflate, for example in 7-Zip.")
        closing.pop_all()
    return archive


@contextmanager
def _names_in(encoding: str | None) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise BadData(
            f"The names in the archive are not {encoding or 'utf-8'}. Name their encoding with the option encoding."
        ) from error


def name_encoding(path: Path, monitor: Monitor) -> str | None:
    """Windows and macOS write names in their own encoding without saying so; the zip format's own is cp437."""
    with open_zip(path) as archive:
        unmarked = (member for member in archive.infolist() if not member.flag_bits & _UTF8_NAME)
        names = "".join(f"{member.orig_filename}\n" for member in unmarked).encode("cp437")
    found = chardet.detect(names, max_bytes=len(names) + 1, prefer_superset=True)
    encoding = found["encoding"] if found["confidence"] >= _LEAST_CONFIDENCE else None
    if encoding != "utf-8" and not names.isascii():
        example = next(name for name in names.splitlines() if not name.isascii()).decode(encoding or "cp437")
        monitor.note(
            f"The zip does not say how its names are encoded, and short names cannot be judged. Read as "
            f"{encoding or 'cp437'}, one is {quoted(example)}. If that is garbled, upload it again with the option "
            "encoding, such as gbk, shift_jis, cp949 or cp866."
        )
    return encoding


def members(archive: zipfile.ZipFile, monitor: Monitor) -> Members:
    """The user's own files by path, in natural order, which does not depend on the program that zipped them."""
    files = [member for member in archive.infolist() if not member.filename.endswith(("/", "\\"))]
    found: Members = {}
    repeated = []
    for member in files:
        parts = unicodedata.normalize("NFC", storable(member.filename)).replace("\\", "/").split("/")
        parts = [part for part in parts if part not in ("", ".", "..")]
        if any(part.startswith(".") or part.lower() in ("__macosx", "thumbs.db", "desktop.ini") for part in parts):
            continue
        path = "/".join(parts)
        if len(path) > MAX_NAME_LENGTH:
            raise BadData(f"The path {quoted(path)} is over {MAX_NAME_LENGTH:,} characters long. Shorten it.")
        if path in found:
            repeated.append(path)
        found[path] = member
    if repeated:
        monitor.note(f"The zip holds several files at the same path, and the last is used: {format_list(repeated)}.")
    return {path: found[path] for path in sorted(found, key=natural_order)}


def decompress(path: Path, form: str, to: Path, limit: int, monitor: Monitor) -> None:
    """These formats do not declare their size, so it is projected from the start, and a bomb is refused early."""
    size = path.stat().st_size
    with damage_refused("The file", *DAMAGE), path.open("rb") as packed, to.open("wb") as unpacked:
        stream = DECOMPRESSORS[form](packed)
        while unpacked.write(stream.read(_BLOCK_BYTES)):
            monitor.progress(0)
            done = unpacked.tell()
            _check_unpacked(done * size / packed.tell() if done >= _TELLING_BYTES else done, limit)


def tar_to_zip(path: Path, to: Path, limit: int, encoding: str | None, monitor: Monitor) -> None:
    """Its regular files, uncompressed, so that every archive is read as a zip is."""
    with (
        damage_refused("The file", *DAMAGE),
        _names_in(encoding),
        tarfile.open(path, "r:", encoding=encoding or "utf-8", errors="strict") as tar,
        zipfile.ZipFile(to, "w") as archive,
    ):
        entries = list(islice(tar, 4 * MAX_IMAGES))
        if tar.next():
            raise BadData(f"The archive holds over {len(entries):,} files and folders. Split it.")
        # Of several files at one path the last counts, as when tar unpacks them.
        files = {member.name: member for member in entries if member.isfile()}
        _check_unpacked(sum(member.size for member in files.values()), limit)
        if links := [member.name for member in entries if member.islnk() or member.issym()]:
            monitor.note(f"Skipped, as they are links to other files: {format_list(links)}.")
        for name, member in files.items():
            monitor.progress(0)
            with archive.open(name, "w", force_zip64=True) as copy:
                shutil.copyfileobj(cast(IO[bytes], tar.extractfile(member)), copy)
