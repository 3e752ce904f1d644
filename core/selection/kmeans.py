"""k-means from a k-means++ start."""

import warnings

from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from core.arrays import Floats
from core.context import Context
from core.seeds import stream


def centres(points: Floats, count: int, context: Context) -> Floats:
    seed = int(stream(context.seed, "k-means labels").integers(2**31))
    # Several threads sum in an order that varies from run to run.
    with threadpool_limits(1, "openmp"), warnings.catch_warnings():
        # With fewer distinct points than centres some coincide, and those simply own no row.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return KMeans(count, n_init=1, random_state=seed).fit(points).cluster_centers_
