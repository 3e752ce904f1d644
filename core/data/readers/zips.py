"""Opening the zip container that photos, workbooks and .npz files all come in."""

import zipfile
from pathlib import Path
from typing import IO

import chardet

from core.data.limits import GIB, MAX_UNPACKED_BYTES
from core.data.readers.damage import ZIP_DAMAGE, damage_refused
from core.errors import BadData

SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")

_ENCRYPTED = 0x1
_DEFLATE64 = 9
_UTF8_NAME = 0x800
_NAME_ENCODINGS = ("ascii", "utf-8", "cp437", "cp949")


def open_zip(file: Path | IO[bytes], limit: int = MAX_UNPACKED_BYTES, encoding: str | None = None) -> zipfile.ZipFile:
    """A member never yields more than its declared size, so the declared sizes can be held to `limit`."""
    with damage_refused("The file", *ZIP_DAMAGE):
        archive = zipfile.ZipFile(file, metadata_encoding=encoding)
    members = archive.infolist()
    if (size := sum(member.file_size for member in members)) > limit:
        problem = f"unpacks to {size / GIB:,.1f} GiB, and the limit is {limit // GIB} GiB. Split it"
    elif any(member.flag_bits & _ENCRYPTED for member in members):
        problem = "is protected by a password. Save it without one"
    elif any(member.compress_type == _DEFLATE64 for member in members):
        problem = "is compressed with Deflate64. Zip it again with plain Deflate, for example in 7-Zip"
    else:
        return archive
    archive.close()
    raise BadData(f"The file {problem}.")


def member_names(file: Path | IO[bytes]) -> list[str]:
    with open_zip(file) as archive:
        return archive.namelist()


def name_encoding(path: Path) -> str | None:
    """Windows and macOS write names in their own encoding without saying so; `zipfile` takes them for cp437."""
    with open_zip(path) as archive:
        unmarked = (member for member in archive.infolist() if not member.flag_bits & _UTF8_NAME)
        names = "".join(f"{member.orig_filename}\n" for member in unmarked).encode("cp437")
    found = chardet.detect(names, max_bytes=len(names) + 1, include_encodings=_NAME_ENCODINGS, no_match_encoding=None)
    return found["encoding"]
