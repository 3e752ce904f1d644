"""k-means from a k-means++ start."""

from core.arrays import Floats
from core.context import Context
from core.features.kmeans import fit_kmeans
from core.seeds import stream


def centres(points: Floats, count: int, context: Context) -> Floats:
    seed = int(stream(context.seed, "k-means labels").integers(2**31))
    return fit_kmeans(points, count, 1, seed).cluster_centers_
