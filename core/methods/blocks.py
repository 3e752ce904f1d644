"""Row-wise work a block at a time, so that scratch memory does not grow with the number of rows."""

from collections.abc import Callable

import numpy as np

from core.arrays import Array


def in_blocks(function: Callable[[Array], Array], x: Array, rows: int = 2048) -> Array:
    """`function(x)`, for a function that treats each row by itself."""
    first = function(x[:rows])
    result = np.empty((len(x), *first.shape[1:]), first.dtype)
    result[:rows] = first
    for start in range(rows, len(x), rows):
        result[start : start + rows] = function(x[start : start + rows])
    return result
