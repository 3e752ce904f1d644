"""Feature clusters within each class (Lim, Park and Lee, 2021), and how well a set of rows covers them."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from core.arrays import Floats, Ints
from core.context import Context
from core.data.labels import Labels
from core.features.encoder import Source, features_of
from core.features.projection import Projection
from core.seeds import stream
from core.specs.split import ClusterSpec

_ROWS_TO_FIT = 20_000
_THREADS = ThreadpoolController()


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


def find_clusters(source: Source, labels: Labels, spec: ClusterSpec, context: Context) -> Clusters:
    """Cached per label version. No run seed takes part, so every run sees the same clusters."""
    name = f"{labels.digest()}-{spec.features}-{spec.dimensions}"
    points = source.cached(f"points-{name}", lambda: _project(source, labels, spec, context))
    of_row = source.cached(f"clusters-{name}-{spec.per_class}", lambda: _assign(points, labels, spec))
    return Clusters(np.asarray(of_row), np.asarray(points), labels.y)


def _project(source: Source, labels: Labels, spec: ClusterSpec, context: Context) -> Floats:
    rows = np.flatnonzero(labels.labelled)
    if len(rows) == 0:  # A target domain needs no labels.
        return np.zeros((len(labels.y), 1), np.float32)
    x = features_of(spec.features, source, rows, context)
    projected = Projection.fit(x, spec.dimensions)(x)
    points = np.zeros((len(labels.y), projected.shape[1]), np.float32)
    points[rows] = projected
    return points


def _assign(points: Floats, labels: Labels, spec: ClusterSpec) -> Ints:
    of_row, first = np.full(len(points), -1, np.int32), 0
    for label in range(len(labels.classes)):
        rows = np.flatnonzero(labels.y == label)
        found = _kmeans(points[rows], spec.count(len(rows)))
        _, found, sizes = np.unique(found, return_inverse=True, return_counts=True)
        of_row[rows] = first + np.argsort(np.argsort(-sizes, kind="stable"))[found]
        first += len(sizes)
    return of_row


def _kmeans(points: Floats, count: int) -> Ints:
    if count < 2:
        return np.zeros(len(points), int)
    sample = stream(0, "clusters").permutation(len(points))[:_ROWS_TO_FIT]
    # With several threads, scikit-learn adds partial sums in whatever order they finish.
    with _THREADS.limit(limits=1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Fewer distinct points than clusters.
        return KMeans(count, n_init=3, random_state=0).fit(points[sample]).predict(points)
