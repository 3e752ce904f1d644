"""Feature clusters within each class (Lim, Park and Lee, 2021), and how well a set of rows covers them."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.cluster.vq import kmeans2, vq
from sklearn.cluster import kmeans_plusplus

from core.arrays import Array, Floats, Ints
from core.context import Context
from core.features.cache import CachedDataset
from core.features.encoder import features_of
from core.features.kmeans import fit_kmeans
from core.features.projection import ROUNDING, Projection
from core.features.scaling import flat
from core.seeds import stream
from core.specs.diagnostics import Elbow
from core.specs.features import versioned
from core.specs.split import AUTO_DIMENSIONS, AUTO_PER_CLASS, ClusterSpec

_ROWS_TO_FIT = 20_000
# Enough for the shape of an elbow curve.
_CURVE_ROWS, _CURVE_CLASSES, _CURVE_ROWS_PER_CLASS = 2000, 20, 1000
# A curve that sags by less than this share of its first value counts as straight.
_LEAST_BEND = 0.05
# Fixed, so that the first k seeds are the same however many are drawn.
_TRIALS_PER_SEED = 4


@dataclass(frozen=True)
class Clusters:
    """Ids run from 0 over all classes: class by class, the largest cluster first."""

    of_row: Ints
    """[rows] cluster id, or -1 for an unlabelled row."""
    points: Floats
    """[rows, dimensions] where the labelled rows lie."""
    y: Ints
    """[rows] the labels that were clustered."""

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.of_row[self.of_row >= 0])

    @cached_property
    def class_of(self) -> Ints:
        classes = np.zeros(len(self.sizes), int)
        classes[self.of_row[self.of_row >= 0]] = self.y[self.of_row >= 0]
        return classes

    @cached_property
    def centres(self) -> Floats:
        rows = np.flatnonzero(self.of_row >= 0)
        sums = [np.bincount(self.of_row[rows], weights=axis) for axis in self.points[rows].T]
        return np.stack(sums, axis=1) / self.sizes[:, None]

    def count(self, rows: Ints) -> Ints:
        """How many of these labelled rows each cluster holds."""
        return np.bincount(self.of_row[rows], minlength=len(self.sizes))

    def coverage(self, rows: Ints) -> float | None:
        """The mean over clusters of min(1, share among `rows` / share in the whole set)."""
        if len(rows) == 0:
            return None
        return float(np.minimum(1, (self.count(rows) / len(rows)) / (self.sizes / self.sizes.sum())).mean())


@dataclass(frozen=True)
class ClusterSearch:
    """The steps from labelled rows to clusters. Each is taken when first needed, and cached per label version.

    No run seed takes part, so every run sees the same clusters.
    """

    data: CachedDataset
    spec: ClusterSpec
    context: Context

    @cached_property
    def dimensions(self) -> int:
        return self.pca.elbow if self.spec.dimensions == "auto" else self.spec.dimensions

    @cached_property
    def per_class(self) -> int:
        return self.kmeans.elbow if self.spec.per_class == "auto" else self.spec.per_class

    @cached_property
    def name(self) -> str:
        """For what is cached about these clusters."""
        return f"{self._points_name}-{self.per_class}"

    @cached_property
    def clusters(self) -> Clusters:
        if "auto" in (self.spec.dimensions, self.spec.per_class):
            self.context.monitor.note(
                f"With 'auto', clusters.dimensions is {self.dimensions} and clusters.per_class is {self.per_class}."
            )
        # Users name clusters by their ids, so these outlive an upgrade.
        name = f"clusters-{self.data.labels.digest()}-{self.spec.features}-{self.dimensions}-{self.per_class}"
        of_row = self.data.cached(name, self._assign, version=None)
        return Clusters(np.asarray(of_row), self._points, self.data.labels.y)

    @cached_property
    def pca(self) -> Elbow:
        curve = self.data.cached(f"variance-{self._features_name}", self._variance)
        return _marked(curve, self.spec.dimensions, AUTO_DIMENSIONS)

    @cached_property
    def kmeans(self) -> Elbow:
        most = AUTO_PER_CLASS if self.spec.per_class == "auto" else max(self.spec.per_class, AUTO_PER_CLASS)
        curve = self.data.cached(f"distances-{self._points_name}-{most}", lambda: self._distances(most))
        return _marked(curve, self.spec.per_class, AUTO_PER_CLASS)

    @cached_property
    def _features_name(self) -> str:
        return f"{self.data.labels.digest()}-{versioned(self.spec.features)}"

    @cached_property
    def _points_name(self) -> str:
        return f"{self._features_name}-{self.dimensions}"

    @cached_property
    def _points(self) -> Floats:
        return np.asarray(self.data.cached(f"points-{self._points_name}", self._project))

    def _features(self, rows: Ints) -> Array:
        """A target domain needs no labels. One blank row then stands in, so that nothing is extracted."""
        return features_of(self.spec.features, self.data, rows, self.context) if len(rows) else np.zeros((1, 1))

    def _project(self) -> Floats:
        rows = np.flatnonzero(self.data.labels.labelled)
        x = self._features(rows)
        projected = Projection.fit(x, self.dimensions)(x)
        points = np.zeros((len(self.data.labels.y), projected.shape[1]), np.float32)
        points[rows] = projected
        return points

    def _assign(self) -> Ints:
        of_row, first = np.full(len(self._points), -1, np.int32), 0
        spec = self.spec.replace(per_class=self.per_class)
        for label in range(len(self.data.labels.classes)):
            rows = np.flatnonzero(self.data.labels.y == label)
            found = _kmeans(self._points[rows], spec.count(len(rows)))
            _, found, sizes = np.unique(found, return_inverse=True, return_counts=True)
            of_row[rows] = first + np.argsort(np.argsort(-sizes, kind="stable"))[found]
            first += len(sizes)
        return of_row

    def _variance(self) -> Floats:
        return explained_variance(
            self._features(np.sort(_sample(np.flatnonzero(self.data.labels.labelled), _CURVE_ROWS)))
        )

    def _distances(self, most: int) -> Floats:
        """Summed over the largest classes. A class stays at its last value once it is too small for more clusters."""
        y, spec = self.data.labels.y, self.spec.replace(per_class=most)
        labels, sizes = np.unique(y[self.data.labels.labelled], return_counts=True)
        total = np.zeros(spec.count(int(sizes.max(initial=0))))
        for label in labels[np.argsort(-sizes, kind="stable")[:_CURVE_CLASSES]]:
            rows = np.flatnonzero(y == label)
            sample = _sample(rows, _CURVE_ROWS_PER_CLASS)
            curve = inertias(self._points[sample], spec.count(len(rows))) * len(rows) / len(sample)
            total += np.pad(curve, (0, len(total) - len(curve)), "edge")
        return total / total[0] if total[0] else np.ones(1)


def _marked(curve: Floats, wanted: int | Literal["auto"], horizon: int) -> Elbow:
    """The curve up to `horizon`, within which its elbow lies, or on to a `wanted` place beyond that."""
    bend = elbow(curve[:horizon])
    chosen = bend if wanted == "auto" else min(wanted, len(curve))
    return Elbow(values=np.round(curve[: max(horizon, chosen)], 6).tolist(), chosen=chosen, elbow=bend)


def _sample(rows: Array, most: int) -> Array:
    return rows[stream(0, "clusters").permutation(len(rows))[:most]]


def _kmeans(points: Floats, count: int) -> Ints:
    if count < 2:
        return np.zeros(len(points), int)
    return fit_kmeans(_sample(points, _ROWS_TO_FIT), count, 3, 0).predict(points)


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


def inertias(points: Floats, most: int) -> Floats:
    """For 1 to `most` k-means clusters of [N, d], the sum of squared distances to the centres."""
    points = points.astype(float)
    seeds, _ = kmeans_plusplus(points, most, random_state=0, n_local_trials=_TRIALS_PER_SEED)
    # SciPy's k-means, as scikit-learn's takes longer to set up than these small fits take to run.
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Fewer distinct points than clusters.
        fits = [kmeans2(points, seeds[:count], minit="matrix")[0] for count in range(1, most + 1)]
    return np.minimum.accumulate([np.square(vq(points, centres)[1]).sum() for centres in fits])
