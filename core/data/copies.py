"""Exact copies: they belong on one side of a split, and once one has a label the others have nothing to teach."""

from collections.abc import Iterable, Iterator
from hashlib import sha256

import numpy as np

from core.arrays import Ints, Mask
from core.data.inputs import Inputs, Photos, Pixels, Table


def originals(rows: Iterable[bytes]) -> Ints:
    """For each row, the position of the first row with the same bytes."""
    first: dict[bytes, int] = {}
    return np.array([first.setdefault(sha256(row).digest(), i) for i, row in enumerate(rows)])


def stored_images(images: Pixels | Photos, rows: Ints) -> Iterator[bytes]:
    if isinstance(images, Photos):
        return (images.files[row] for row in rows.tolist())
    array = np.asarray(images.array)
    return (array[row].tobytes() for row in rows.tolist())


def original_items(inputs: Inputs) -> Ints:
    """`originals` of images. Equal rows of a table are separate observations, whose labels may differ."""
    rows = np.arange(len(inputs))
    return rows if isinstance(inputs, Table) else originals(stored_images(inputs, rows))


def novel(rows: Ints, seen: Ints, original: Ints) -> Mask:
    """Which of `rows` copy neither an earlier one of them nor a row in `seen`."""
    first = np.zeros(len(rows), bool)
    first[np.unique(original[rows], return_index=True)[1]] = True
    return first & ~np.isin(original[rows], original[seen])
