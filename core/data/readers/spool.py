"""An array that grows on disk, so that an import's memory does not grow with it."""

from pathlib import Path
from typing import Any

import numpy as np

from core.arrays import Array


class Spool:
    def __init__(self, path: Path) -> None:
        self._path = path
        path.touch()

    def append(self, data: bytes | Array) -> None:
        with self._path.open("ab") as file:
            file.write(data if isinstance(data, bytes) else np.ascontiguousarray(data).data)

    def array(self, dtype: Any) -> Array:
        """All that was appended, flat, read-only and memory-mapped."""
        return np.memmap(self._path, dtype, mode="r")
