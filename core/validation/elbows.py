"""The two curves at whose elbows Lim, Park and Lee choose the PCA size and the number of clusters."""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2, vq
from sklearn.cluster import kmeans_plusplus

from core.arrays import Array, Floats
from core.features.projection import ROUNDING
from core.features.scaling import flat

# A curve that sags by less than this share of its first value counts as straight.
_LEAST_BEND = 0.05
# Fixed, so that the first k seeds are the same however many are drawn.
_TRIALS_PER_SEED = 4


def elbow(curve: Floats) -> int:
    """Where a falling curve lies farthest below its chord, counted from 1. A straight one gives its last place."""
    sag = np.linspace(curve[0], curve[-1], len(curve)) - curve
    return int(sag.argmax()) + 1 if sag.max() > _LEAST_BEND * curve[0] else len(curve)


def explained_variance(x: Array) -> Floats:
    """Each principal component's share of the variance of rows [N, ...], falling. Constant rows give [1]."""
    centred = flat(x) - flat(x).mean(0, dtype=np.float64)
    wide = min(centred, centred.T, key=len)  # Both products have the same eigenvalues.
    variances = np.linalg.eigvalsh(wide @ wide.T)[::-1]
    return variances[variances > ROUNDING * variances[0]] / variances.sum() if variances[0] > 0 else np.ones(1)


def squared_distances(points: Floats, most: int) -> Floats:
    """For 1 to `most` k-means clusters of [N, d], the sum of squared distances to the centres."""
    points = points.astype(float)
    seeds, _ = kmeans_plusplus(points, most, random_state=0, n_local_trials=_TRIALS_PER_SEED)
    # SciPy's k-means, as scikit-learn's takes longer to set up than these small fits take to run.
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Fewer distinct points than clusters.
        fits = [kmeans2(points, seeds[:count], minit="matrix")[0] for count in range(1, most + 1)]
    return np.minimum.accumulate([np.square(vq(points, centres)[1]).sum() for centres in fits])
