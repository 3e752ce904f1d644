"""scikit-learn's k-means, with the same result every time."""

import warnings

from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from core.arrays import Floats

_THREADS = ThreadpoolController()


def fit_kmeans(points: Floats, count: int, starts: int, seed: int) -> KMeans:
    """With fewer distinct points than centres some coincide, and those own no row."""
    # Several threads add their partial sums in whatever order they finish.
    with _THREADS.limit(limits=1, user_api="openmp"), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return KMeans(count, n_init=starts, random_state=seed).fit(points)
