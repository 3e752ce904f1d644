"""Files that their format's library cannot read."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from core.data.quoting import shortened
from core.errors import BadData

ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)
"""What `zipfile` and its decompressors raise for damaged bytes."""


@contextmanager
def damage_refused(what: str, *errors: type[BaseException]) -> Iterator[None]:
    """`what` starts the message that `errors` are turned into."""
    try:
        yield
    except errors as error:
        raise BadData(f"{what} is cut short or damaged ({shortened(error)}). Save and upload it again.") from error
