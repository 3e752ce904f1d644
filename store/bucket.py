"""Storage in S3, so that machines share no disk. Files never change, so a local copy is never out of date."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Self
from weakref import WeakValueDictionary

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import S3Store

from core.data.folder import Folder, StoredFile
from store.settings import s3_endpoint

# Only an upload in one piece can be conditional, and it is held in memory.
_LARGEST_CONDITIONAL_BYTES = 2**26
# How long S3 may be silent. It says nothing while a request is being sent, so a large upload needs more.
_SILENCE, _SILENCE_IN_LARGE_UPLOAD, _LARGE_BYTES = "60s", "15min", 2**22
_CONFLICT_PAUSES = (0, 0.1, 0.5, 2)
# A page of thumbnails asks for one large file many times at once.
_FETCHING = WeakValueDictionary[Path, threading.Lock]()


@cache
def _client(url: str, silence: str) -> S3Store:
    """Credentials, region and endpoint come from the AWS_* variables."""
    return S3Store.from_url(
        url,
        # The default time-out covers a whole download, which would rule out large files.
        client_options={"timeout": "1day", "read_timeout": silence, "allow_http": s3_endpoint().startswith("http://")},
        retry_config={"max_retries": 5, "retry_timeout": timedelta(seconds=30)},
    )


@dataclass(frozen=True)
class Bucket(Folder):
    """`root` holds this machine's copies. Every fault of S3 is an OSError, as that of a disk is."""

    url: str
    prefix: str = ""

    def __truediv__(self, name: str) -> Self:
        return replace(self, root=self.root / name, prefix=f"{self.prefix}{name}/")

    @property
    def copies(self) -> Folder:
        return Folder(self.root)

    def path(self, name: str) -> Path:
        """Fetches the file, if it exists and this machine lacks it."""
        local = self.root / name
        try:
            os.utime(local)  # The copies that were used longest ago are the first to go.
        except FileNotFoundError:
            with _FETCHING.setdefault(local, threading.Lock()), suppress(FileNotFoundError), self._s3() as s3:
                if not local.exists():
                    response = obstore.get(s3, self.prefix + name)
                    with self.copies.writing(name) as scratch, scratch.open("wb") as file:
                        file.writelines(response.stream())
        return local

    def _publish(self, scratch: Path, name: str) -> None:
        key, size = self.prefix + name, scratch.stat().st_size
        with self._s3(large_upload=size > _LARGE_BYTES) as s3:
            if size <= _LARGEST_CONDITIONAL_BYTES:
                self._create(s3, scratch, name)
            elif not self.path(name).exists():
                obstore.put(s3, key, scratch, chunk_size=2**24, max_concurrency=4)
        super()._publish(scratch, name)

    def _create(self, s3: S3Store, scratch: Path, name: str) -> None:
        """obstore also raises AlreadyExistsError for a 409, which says only that another request was under way."""
        for pause in _CONFLICT_PAUSES:
            time.sleep(pause)
            with suppress(AlreadyExistsError):
                obstore.put(s3, self.prefix + name, scratch, mode="create")
                return
            if self.path(name).exists():
                return
        raise OSError(f"S3 keeps answering that another request conflicts with storing {self.prefix}{name}")

    def files(self) -> Iterator[StoredFile]:
        with self._s3() as s3:
            for page in obstore.list(s3, self.prefix or None, chunk_size=1000):
                for found in page:
                    name = found["path"].removeprefix(self.prefix)
                    yield StoredFile(name, found["size"], found["last_modified"].timestamp())

    def remove(self, name: str) -> None:
        self.copies.remove(name)
        with self._s3() as s3, suppress(FileNotFoundError):
            obstore.delete(s3, self.prefix + name)

    def delete(self) -> None:
        self.copies.delete()
        if keys := [self.prefix + file.name for file in self.files()]:
            with self._s3() as s3:
                obstore.delete(s3, keys)

    @contextmanager
    def _s3(self, *, large_upload: bool = False) -> Iterator[S3Store]:
        try:
            yield _client(self.url, _SILENCE_IN_LARGE_UPLOAD if large_upload else _SILENCE)
        except BaseError as error:
            raise OSError(str(error).partition("\n")[0]) from error
        except FileNotFoundError as error:
            if "NoSuchBucket" in str(error):
                raise OSError(f"the bucket of {self.url} does not exist") from error
            raise
