"""Feature clusters within each class (Lim, Park and Lee, 2021), and how well a set of rows covers them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from core.arrays import Array, Floats, Ints
from core.context import Context
from core.data.labels import Labels
from core.features.encoder import Source, features_of
from core.features.kmeans import fit_kmeans
from core.features.projection import Projection
from core.seeds import stream
from core.specs.exhibits import Elbow
from core.specs.split import AUTO_DIMENSIONS, AUTO_PER_CLASS, ClusterSpec
from core.validation.elbows import elbow, explained_variance, squared_distances

_ROWS_TO_FIT = 20_000
# Enough for the shape of an elbow curve.
_CURVE_ROWS, _CURVE_CLASSES, _CURVE_ROWS_PER_CLASS = 2000, 20, 1000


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

    source: Source
    labels: Labels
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
        of_row = self.source.cached(f"clusters-{self.name}", self._assign)
        return Clusters(np.asarray(of_row), self._points, self.labels.y)

    @cached_property
    def pca(self) -> Elbow:
        curve = self.source.cached(f"variance-{self._features_name}", self._variance)
        return _marked(curve, self.spec.dimensions, AUTO_DIMENSIONS)

    @cached_property
    def kmeans(self) -> Elbow:
        most = AUTO_PER_CLASS if self.spec.per_class == "auto" else max(self.spec.per_class, AUTO_PER_CLASS)
        curve = self.source.cached(f"distances-{self._points_name}-{most}", lambda: self._distances(most))
        return _marked(curve, self.spec.per_class, AUTO_PER_CLASS)

    @cached_property
    def _features_name(self) -> str:
        return f"{self.labels.digest()}-{self.spec.features}"

    @cached_property
    def _points_name(self) -> str:
        return f"{self._features_name}-{self.dimensions}"

    @cached_property
    def _points(self) -> Floats:
        return np.asarray(self.source.cached(f"points-{self._points_name}", self._project))

    def _features(self, rows: Ints) -> Array:
        """A target domain needs no labels. One blank row then stands in, so that nothing is extracted."""
        return features_of(self.spec.features, self.source, rows, self.context) if len(rows) else np.zeros((1, 1))

    def _project(self) -> Floats:
        rows = np.flatnonzero(self.labels.labelled)
        x = self._features(rows)
        projected = Projection.fit(x, self.dimensions)(x)
        points = np.zeros((len(self.labels.y), projected.shape[1]), np.float32)
        points[rows] = projected
        return points

    def _assign(self) -> Ints:
        of_row, first = np.full(len(self._points), -1, np.int32), 0
        spec = self.spec.replace(per_class=self.per_class)
        for label in range(len(self.labels.classes)):
            rows = np.flatnonzero(self.labels.y == label)
            found = _kmeans(self._points[rows], spec.count(len(rows)))
            _, found, sizes = np.unique(found, return_inverse=True, return_counts=True)
            of_row[rows] = first + np.argsort(np.argsort(-sizes, kind="stable"))[found]
            first += len(sizes)
        return of_row

    def _variance(self) -> Floats:
        return explained_variance(self._features(np.sort(_sample(np.flatnonzero(self.labels.labelled), _CURVE_ROWS))))

    def _distances(self, most: int) -> Floats:
        """Summed over the largest classes. A class stays at its last value once it is too small for more clusters."""
        y, spec = self.labels.y, self.spec.replace(per_class=most)
        labels, sizes = np.unique(y[self.labels.labelled], return_counts=True)
        total = np.zeros(spec.count(int(sizes.max(initial=0))))
        for label in labels[np.argsort(-sizes, kind="stable")[:_CURVE_CLASSES]]:
            rows = np.flatnonzero(y == label)
            sample = _sample(rows, _CURVE_ROWS_PER_CLASS)
            curve = squared_distances(self._points[sample], spec.count(len(rows))) * len(rows) / len(sample)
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
