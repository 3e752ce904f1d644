"""Exact copies: they belong on one side of a split, and once one has a label the others have nothing to teach."""

from collections.abc import Iterable
from hashlib import sha256

import numpy as np

from core.arrays import Ints, Mask
from core.data.inputs import Inputs, Photos, Pixels


def originals(rows: Iterable[bytes]) -> Ints:
    """For each row, the position of the first row with the same bytes."""
    first: dict[bytes, int] = {}
    return np.array([first.setdefault(sha256(row).digest(), i) for i, row in enumerate(rows)])


def original_items(inputs: Inputs) -> Ints:
    """`originals` of images. Equal rows of a table are separate observations, whose labels may differ."""
    match inputs:
        case Pixels(array):
            return originals(image.tobytes() for image in np.asarray(array))
        case Photos(files):
            return originals(files[row] for row in range(len(files)))
    return np.arange(len(inputs))


def novel(rows: Ints, seen: Ints, original: Ints) -> Mask:
    """Which of `rows` copy neither an earlier one of them nor a row in `seen`."""
    first = np.zeros(len(rows), bool)
    first[np.unique(original[rows], return_index=True)[1]] = True
    return first & ~np.isin(original[rows], original[seen])
