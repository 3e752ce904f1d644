"""Pseudo-labels for a target of embeddings, which do not presume that its class shares are the source's."""

import numpy as np
from scipy.optimize import nnls
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from core.arrays import Array, Floats, Ints, in_blocks
from core.features.graph import FEWEST_FOR_DIRECTIONS, Embedding, Graph
from core.features.neighbours import NeighbourIndex
from core.features.scaling import Scaler

_DIMENSIONS, _DIMENSIONS_PER_CLASS, _ROWS_PER_DIMENSION = 32, 2, 5
# Labels spread this far where a class has so many target rows. With fewer, a row's neighbours are of other classes.
_NEIGHBOURS, _ALPHA, _ROWS_PER_CLASS = 10, 0.9, 40
_MOST_SOURCE_ROWS = 20_000
# The inverse penalty, times the number of rows, for each pair of classes.
_FLEXIBILITY = 0.15
# An offset of this squared length, as a share of the source's variance, is removed by half.
_SMALL_OFFSET = 0.05


def teach(source: Array, y: Ints, classes: int, target: Array, rng: np.random.Generator) -> Floats:
    """float32 [target rows, classes] logits, from a linear model on the target's own principal components.

    Directions that only the source varies in would teach nothing that holds in the target. The model's answers are
    then smoothed over the target's neighbour graph.
    """
    kept = rng.permutation(len(source))[:_MOST_SOURCE_ROWS]
    scaler, y = Scaler.fit(np.concatenate([source[kept], target[:_MOST_SOURCE_ROWS]])), y[kept]
    source, target = scaler(source[kept]), scaler(target)
    seen, y = np.unique(y, return_inverse=True)
    if len(seen) == 1:
        return np.tile(np.where(np.arange(classes) == seen, 0, -20).astype(np.float32), (len(target), 1))

    dimensions, aligned = max(_DIMENSIONS, _DIMENSIONS_PER_CLASS * len(seen)), target - _offset(source, y, target)
    # Source rows fill up a target that is too small to show its own components.
    filling = source[: max(_ROWS_PER_DIMENSION * dimensions - len(target), 0)]
    embedding = Embedding.fit(np.concatenate([aligned, filling]), dimensions, rng, FEWEST_FOR_DIRECTIONS)
    own = embedding.projection(source)
    flexibility = _FLEXIBILITY * max(20, len(seen) * (len(seen) - 1) / 2)
    model = LogisticRegression(C=flexibility / len(y), class_weight="balanced", max_iter=300).fit(own, y)
    # The source's shares are a guess at the target's, and needed only as far as the classes overlap.
    recall = np.bincount(y, model.predict(own) == y) / np.bincount(y)
    overlap = min(1.0, 2 * (1 - recall.mean()) / (1 - 1 / len(seen)))
    logits = model.predict_log_proba(embedding.projection(aligned))
    scores = np.zeros((len(target), classes), np.float32)
    scores[:, seen] = softmax(logits + overlap * np.log(np.bincount(y)), axis=1)

    points = in_blocks(embedding, aligned)
    graph = Graph.of(NeighbourIndex.build(points, rng).search(points, _NEIGHBOURS + 1))
    return np.log(
        graph.spread(scores, _ALPHA * min(1, len(target) / len(seen) / _ROWS_PER_CLASS), lambda _: None) + 1e-6
    )


def _offset(source: Floats, y: Ints, target: Floats) -> Floats:
    """[D] from the source's mean to the target's; or next to nothing, if other class shares explain that."""
    means, centre = np.stack([source[y == label].mean(0) for label in range(y.max() + 1)]), target.mean(0)
    # The last equation holds the shares' sum at 1.
    _, unexplained = nnls(np.vstack([means.T, np.full(len(means), 1e3)]), np.append(centre, 1e3))
    # The mean of few rows is off by chance.
    size = max(unexplained**2 / max(source.var(0).sum(), 1e-12) - 1 / len(target), 0)
    return (centre - source.mean(0)) * size / (size + _SMALL_OFFSET)
