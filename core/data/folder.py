"""A directory of write-once files."""

import mmap
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from core.arrays import Array, Ints, blocks

_BLOCK_BYTES = 2**26
_SCRATCH = re.compile(r"(^|/)\.[0-9a-f]{16}-")


class NotStored(OSError):
    """Storage refused a file, as a full disk does."""

    size = 0
    """The file's; where that is not known, twice what had been written."""


def scratch_name(purpose: str) -> str:
    """For a file or folder that is of no use once its writer has gone."""
    return f".{secrets.token_hex(8)}-{purpose}"


@dataclass(frozen=True)
class StoredFile:
    name: str
    size: int
    modified: float

    @property
    def scratch(self) -> bool:
        """Whether it is still being written, or its writer died."""
        return bool(_SCRATCH.search(self.name))


@dataclass(frozen=True)
class Folder:
    """A file appears whole or not at all, and the first writer of a name wins."""

    root: Path

    def __truediv__(self, name: str) -> Self:
        return replace(self, root=self.root / name)

    def path(self, name: str) -> Path:
        """Where to read the file, if it exists."""
        return self.root / name

    @contextmanager
    def writing(self, name: str, size: int = 0) -> Iterator[Path]:
        """Yield a scratch path, and publish it as `name` if the block succeeds."""
        final = self.root / name
        scratch = final.with_name(scratch_name(final.name))
        try:
            final.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            self._publish(scratch, name)
        except OSError as error:
            # A subclass, such as FileNotFoundError, says that something else is wrong.
            if type(error) is not OSError:
                raise
            refusal = NotStored(error.errno, error.strerror or str(error))
            refusal.size = size or 1 + 2 * (scratch.stat().st_size if scratch.exists() else 0)
            raise refusal from error
        finally:
            scratch.unlink(missing_ok=True)

    def _publish(self, scratch: Path, name: str) -> None:
        if not (final := self.root / name).exists():
            scratch.replace(final)
            # Else a power cut could undo the new name after a row has come to point to it.
            directory = os.open(final.parent, os.O_RDONLY)
            try:
                os.fsync(directory)
            finally:
                os.close(directory)

    def write(self, name: str, content: bytes) -> None:
        with self.writing(name, len(content)) as path:
            path.write_bytes(content)

    def save_array(self, name: str, array: Array) -> None:
        with self.writing(f"{name}.npy", array.nbytes) as path:
            np.save(path, array, allow_pickle=False)

    def load_array(self, name: str) -> Array:
        """Memory-mapped and read-only."""
        return np.load(self.path(f"{name}.npy"), mmap_mode="r", allow_pickle=False)

    def cached(self, name: str, compute: Callable[[], Array]) -> Array:
        """The array stored as `name`, computed first if need be. Racing workers all get the same one."""
        if not self.path(f"{name}.npy").exists():
            self.save_array(name, compute())
        return self.load_array(name)

    def files(self) -> Iterator[StoredFile]:
        """All files at any depth. Those under one folder follow one another."""
        for directory, _, names in os.walk(self.root):
            for path in (Path(directory, name) for name in names):
                with suppress(FileNotFoundError):
                    status = path.stat()
                    yield StoredFile(path.relative_to(self.root).as_posix(), status.st_size, status.st_mtime)

    def remove(self, name: str) -> None:
        (self.root / name).unlink(missing_ok=True)

    def delete(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)


def take(array: Array, rows: Ints) -> Array:
    """`array[rows]`. A mapped array's pages are let go block by block, so a process never holds it twice."""
    if not isinstance(array.base, mmap.mmap):
        return array[rows]
    taken, block = np.empty((len(rows), *array.shape[1:]), array.dtype), max(1, _BLOCK_BYTES // array[0].nbytes)
    for part in blocks(len(rows), block):
        taken[part] = array[rows[part]]
        array.base.madvise(mmap.MADV_DONTNEED)
    return taken
