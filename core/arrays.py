"""Names for the array types that cross module borders, and the few things that all modules do with arrays."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Weights = dict[str, Array]
"""All that a model has learnt."""


def in_blocks(function: Callable[[Array], Array], x: Array, rows: int = 2048) -> Array:
    """`function(x)`, for a function that treats each row by itself."""
    parts = blocks(len(x), rows)
    first = function(x[next(parts)])
    result = np.empty((len(x), *first.shape[1:]), first.dtype)
    result[:rows] = first
    for part in parts:
        result[part] = function(x[part])
    return result


def digest(*arrays: Ints | Sequence[int]) -> str:
    return hashlib.sha256(np.concatenate(arrays).astype("<i8").tobytes()).hexdigest()[:16]


def one_blas_thread() -> AbstractContextManager[object]:
    """NumPy and SciPy share out the terms of a product among their threads, and so round it differently."""
    # Not every BLAS: where torch brings an OpenBLAS, that one runs on OpenMP, and its limit would hold all of torch.
    return ThreadpoolController().select(threading_layer="pthreads").limit(limits=1)


def blocks(rows: int, size: int = 2048) -> Iterator[slice]:
    """Even for no rows there is one, so that a result has its shape."""
    return (slice(start, min(start + size, rows)) for start in range(0, max(rows, 1), size))


def squared_distances(points: Floats, others: Floats) -> Floats:
    """[points, others]"""
    squared = points @ (-2 * others.T)
    squared += np.square(points).sum(1, keepdims=True)
    squared += np.square(others).sum(1)
    return np.maximum(squared, 0, out=squared)
