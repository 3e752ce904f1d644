"""SSSVaD, reconstructed: seeded clusters, each with its own feature weights, taught by label triplets."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.cluster import kmeans_plusplus

from core.arrays import Array, Floats, Ints, Weights, blocks, in_blocks
from core.context import Context
from core.data.labels import UNLABELLED
from core.features.scaling import flat
from core.methods import TrainingSet
from core.methods.sssvad import SssvadSpec
from core.seeds import stream

_SAMPLE = 5000
_TRIPLETS_PER_LABEL = 20
_MAX_TRIPLET_VALUES = 2**22
# The mean log-odds between a row's two nearest classes.
_SHARPNESS = 5


@dataclass(frozen=True)
class _Prototypes:
    centres: Floats
    """[K, D]."""
    weights: Floats
    """[K, D] rows that sum to 1."""
    label: Ints
    """[K] rising; every class has a cluster."""

    def distances(self, x: Array, dtype: type[np.floating[Any]] = np.float64) -> Floats:
        """[N, K]: d_j(x) = sum_l w_jl (x_l - c_jl)^2. In float32, a row's batch shows in the rounding."""
        rows, weighted = np.asarray(flat(x), dtype), self.weights * self.centres
        distances = np.square(rows) @ self.weights.T.astype(dtype)
        distances -= rows @ (2 * weighted.T).astype(dtype)
        distances += np.vecdot(weighted, self.centres).astype(dtype)
        return distances

    def class_distances(self, x: Array) -> Floats:
        """[N, classes]: a class is as near as its nearest cluster."""
        _, starts = np.unique(self.label, return_index=True)
        return in_blocks(lambda block: np.minimum.reduceat(self.distances(block), starts, axis=1), x)


@dataclass(frozen=True)
class _Triplets:
    """Labelled rows x, y and z, where x and y share a label that z lacks."""

    anchor: Ints
    excess: Floats
    """[T, D]: (x - y)^2 - (x - z)^2. A triplet is violated where its weighted sum is positive."""

    @classmethod
    def draw(cls, train_set: TrainingSet, rng: np.random.Generator) -> Self:
        rows = train_set.labelled[np.argsort(train_set.y[train_set.labelled], kind="stable")]
        sizes = np.bincount(train_set.y[rows])
        count = min(_TRIPLETS_PER_LABEL * len(rows), _MAX_TRIPLET_VALUES // train_set.x[0].size)
        anchor = rng.choice(rows, count)
        size, start = sizes[train_set.y[anchor]], (np.cumsum(sizes) - sizes)[train_set.y[anchor]]
        same = rows[start + rng.integers(size)]
        other = rows[(start + rng.integers(size, len(rows))) % len(rows)]
        x, y, z = (flat(train_set.x[each]) for each in (anchor, same, other))
        return cls(anchor, np.square(x - y) - np.square(x - z))

    def penalty(self, owner: Ints, weights: Floats) -> Floats:
        """[K, D] the excess of each cluster's violated triplets, per triplet that it anchors."""
        cluster = owner[self.anchor]
        violated = np.vecdot(self.excess, weights[cluster]) > 0
        anchored = np.bincount(cluster, minlength=len(weights)).clip(min=1)
        return _sums(self.excess[violated], cluster[violated], len(weights)) / anchored[:, None]


def train(train_set: TrainingSet, spec: SssvadSpec, context: Context) -> Weights:
    rng = stream(context.seed, "sssvad")
    sample = flat(train_set.x[rng.permutation(len(train_set.x))[:_SAMPLE]])
    variance = sample.var(0, dtype=np.float64)
    # A constant feature has no dispersion anywhere, and would draw all the weight.
    varies = variance >= 1e-6 * variance.max()
    unit = max(variance[varies].mean(), 1e-12)
    centres, label = _seeds(train_set, spec.clusters_per_class, rng)
    clusters = _Prototypes(centres, np.tile(varies / varies.sum(), (len(label), 1)), label)
    triplets, owner = _Triplets.draw(train_set, rng), np.empty(0, int)
    for iteration in range(spec.iterations):
        context.monitor.progress(iteration / spec.iterations)
        if np.array_equal(owner, owner := _assign(clusters, train_set)):
            break
        centres, dispersion = _moments(train_set.x, owner, clusters.centres)
        energy = (dispersion + spec.gamma * triplets.penalty(owner, clusters.weights)) / unit
        clusters = _Prototypes(centres, softmax(np.where(varies, -energy / spec.delta, -np.inf), axis=1), label)
    nearest, second = np.sort(clusters.class_distances(sample))[:, :2].T
    temperature = max((second - nearest).mean(), 1e-6 * unit) / _SHARPNESS
    return asdict(clusters) | {"temperature": np.array([temperature])}


def predict(weights: Weights, spec: SssvadSpec, x: Array, device: torch.device) -> Floats:
    clusters = _Prototypes(weights["centres"], weights["weights"], weights["label"])
    return softmax(-clusters.class_distances(x) / weights["temperature"], axis=1)


def _seeds(train_set: TrainingSet, most: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Centres at labelled rows that lie well apart, and the class of each."""
    centres = []
    for label in range(train_set.classes):
        rows = flat(train_set.x[rng.permutation(np.flatnonzero(train_set.y == label))[:_SAMPLE]]).astype(float)
        chosen, _ = kmeans_plusplus(rows, min(most, len(rows)), random_state=int(rng.integers(2**31)))
        centres.append(chosen)
    return np.concatenate(centres), np.repeat(np.arange(train_set.classes), [len(each) for each in centres])


def _assign(clusters: _Prototypes, train_set: TrainingSet) -> Ints:
    """[N] each row's nearest cluster; for a labelled row, the nearest of its own class."""

    def nearest(rows: Ints) -> Ints:
        y = train_set.y[rows, None]
        allowed = (y == UNLABELLED) | (y == clusters.label)
        return np.where(allowed, clusters.distances(train_set.x[rows], np.float32), np.inf).argmin(1)

    return in_blocks(nearest, np.arange(len(train_set.x)))


def _moments(x: Array, owner: Ints, centres: Floats) -> tuple[Floats, Floats]:
    """[K, D] means and variances of the clusters' rows. An empty cluster stays where it is."""
    shift, squares = np.zeros_like(centres), np.zeros_like(centres)
    for part in blocks(len(x)):
        cluster = owner[part]
        offsets = flat(x[part]) - centres[cluster]
        shift += _sums(offsets, cluster, len(centres))
        squares += _sums(np.square(offsets), cluster, len(centres))
    sizes = np.bincount(owner, minlength=len(centres)).clip(min=1)[:, None]
    return centres + shift / sizes, squares / sizes - np.square(shift / sizes)


def _sums(values: Floats, cluster: Ints, clusters: int) -> Floats:
    rows = len(cluster)
    return csr_array((np.ones(rows), (cluster, np.arange(rows))), (clusters, rows)) @ values
