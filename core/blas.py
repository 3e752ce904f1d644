"""Keeping the number of cores out of NumPy's results."""

from contextlib import AbstractContextManager

from threadpoolctl import ThreadpoolController


def one_blas_thread() -> AbstractContextManager[object]:
    """NumPy and SciPy share out the terms of a product among their threads, and so round it differently."""
    # Not every BLAS: where torch brings an OpenBLAS, that one runs on OpenMP, and its limit would hold all of torch.
    return ThreadpoolController().select(threading_layer="pthreads").limit(limits=1)
