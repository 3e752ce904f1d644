"""Opening the zip container that photos, workbooks and .npz files all come in."""

import lzma
import zipfile
import zlib
from pathlib import Path

from core.data.limits import GIB, MAX_UNPACKED_BYTES
from core.data.quoting import shortened
from core.errors import BadData

# What `zipfile` and its decompressors raise for damaged bytes.
DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)

_ENCRYPTED = 0x1
_DEFLATE64 = 9


def open_zip(path: Path, limit: int = MAX_UNPACKED_BYTES) -> zipfile.ZipFile:
    """A member never yields more than its declared size, so the declared sizes can be held to `limit`."""
    try:
        archive = zipfile.ZipFile(path)
    except DAMAGE as error:
        raise BadData(f"The file is cut short or damaged ({shortened(error)}). Save and upload it again.") from error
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


def member_names(path: Path) -> list[str]:
    with open_zip(path) as archive:
        return archive.namelist()
