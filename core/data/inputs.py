"""The three forms that a dataset's inputs take."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from PIL import Image

from core.arrays import Bytes, Floats, Ints, blocks
from core.specs.base import Record
from core.specs.dataset import ColumnKind, ImageShape, Schema

# Rarer categories than these read like unseen ones: all zeros.
MAX_CATEGORIES = 100
# The one-hot values of a whole table stay within these, as long as that leaves each column a few.
_MOST_ONE_HOT_CELLS, _MOST_ONE_HOT_FEATURES, _FEWEST_SLOTS = 2**27, 5_000, 8


@dataclass(frozen=True)
class Packed:
    """Byte strings laid end to end: item i is `data[offsets[i]:offsets[i + 1]]`."""

    data: Bytes
    offsets: Ints

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        items = [text.encode() for text in texts]
        return cls(np.frombuffer(b"".join(items), np.uint8), np.cumsum([0, *map(len, items)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> bytes:
        return self.data[self.offsets[row] : self.offsets[row + 1]].tobytes()

    def texts(self, rows: Ints | None = None) -> list[str]:
        rows = np.arange(len(self)) if rows is None else rows
        data, starts, ends = self.data.data, self.offsets[rows].tolist(), self.offsets[rows + 1].tolist()
        return [str(data[start:end], "utf-8") for start, end in zip(starts, ends, strict=True)]


class Column(Record):
    name: str
    kind: ColumnKind
    categories: list[str] = []
    day_first: bool | None = None
    """The order that dates like 01/02/2024 were read in, if there are any."""
    set_aside: Literal["id", "text", "doubtful dates", "label"] | None = None
    """Why no model is trained on this column. It is kept for models that other data taught to use it."""


@dataclass(frozen=True)
class Table:
    """`values` is [rows, columns]: numbers, days since 1970, or indices into `categories`; NaN is missing."""

    columns: tuple[Column, ...]
    values: Floats

    def __len__(self) -> int:
        return len(self.values)

    @property
    def layout(self) -> Schema:
        features = {column.name: column.kind for column in self.columns if not column.set_aside}
        return Schema(kind="table", rows=len(self), columns=features)


def category_slots(columns: Sequence[Column], rows: int) -> int:
    """The most features that a column of categories gets."""
    sizes = np.array([len(column.categories) for column in columns if not column.set_aside])
    budget = min(_MOST_ONE_HOT_CELLS // rows, _MOST_ONE_HOT_FEATURES)
    fitting = (most for most in range(MAX_CATEGORIES, _FEWEST_SLOTS, -1) if sizes.clip(0, most).sum() <= budget)
    most = next(fitting, _FEWEST_SLOTS)
    return most if sizes.max() > most else MAX_CATEGORIES


class ImageSize(Record):
    """The size and channels (1 or 3) that an extractor wants its images in."""

    height: int
    width: int
    channels: int


class Images(ABC):
    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def image(self, row: int) -> Image.Image:
        """Upright, in mode L or RGB."""

    @property
    @abstractmethod
    def shape(self) -> ImageShape: ...

    @property
    def layout(self) -> Schema:
        return Schema(kind="images", rows=len(self), image=self.shape)

    def batches(self, shape: ImageSize, size: int) -> Iterator[Bytes]:
        """All images in order, stretched to `shape`, as uint8 [at most `size`, height, width, channels]."""
        mode, box = "L" if shape.channels == 1 else "RGB", (shape.width, shape.height)
        for part in blocks(len(self), size):
            rows = range(part.start, part.stop)
            drawn = [self.image(row).convert(mode).resize(box, Image.Resampling.BICUBIC) for row in rows]
            yield np.array(drawn).reshape(len(rows), shape.height, shape.width, shape.channels)


@dataclass(frozen=True)
class Pixels(Images):
    """Images of one size, as uint8 [rows, height, width, 1 or 3]."""

    array: Bytes

    def __len__(self) -> int:
        return len(self.array)

    def image(self, row: int) -> Image.Image:
        pixels = self.array[row]
        return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)

    @property
    def shape(self) -> ImageShape:
        _, height, width, channels = self.array.shape
        return ImageShape(height=height, width=width, channels=channels)

    def batches(self, shape: ImageSize, size: int) -> Iterator[Bytes]:
        if self.array.shape[1:] != (shape.height, shape.width, shape.channels):
            return super().batches(shape, size)
        return (np.array(self.array[part]) for part in blocks(len(self), size))


@dataclass(frozen=True)
class Photos(Images):
    """Images of any size, each encoded as a JPEG or PNG file."""

    files: Packed
    channels: int

    def __len__(self) -> int:
        return len(self.files)

    def image(self, row: int) -> Image.Image:
        return Image.open(io.BytesIO(self.files[row]))

    @property
    def shape(self) -> ImageShape:
        return ImageShape(height=None, width=None, channels=self.channels)


Inputs = Table | Pixels | Photos
