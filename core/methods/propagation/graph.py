"""The graph learner: labels spread between neighbours, and a new row takes its neighbours' scores."""

from collections.abc import Iterator

import numpy as np

from core.arrays import Array, Floats, Ints, Weights, in_blocks
from core.features.graph import FEWEST_FOR_DIRECTIONS, Embedding, Graph, affinity, reach
from core.features.neighbours import NeighbourIndex, Neighbours
from core.methods.propagation.learner import FitRequest, FitResult

_MAX_KEPT_POINTS = 100_000
_MAX_KEPT_SCORES = 10_000_000
# Scores spread at once. Wider is faster per column, until memory runs short.
_SPREAD_VALUES = 2**23
_LEAST_SCORE = 1e-3
_NOTEWORTHY = 0.05
# A few stroke directions hold most of the variance of gradient histograms, and drown the rest.
_WHITENING = {"hog": 0.7}


def learn(request: FitRequest) -> FitResult:
    train_set, neighbours = request.train_set, request.spec.neighbours
    whitening = _WHITENING.get(train_set.features, 0)
    embedding = Embedding.fit(
        train_set.x,
        request.spec.dimensions,
        request.rng,
        None if train_set.tabular else FEWEST_FOR_DIRECTIONS,
        whitening,
    )
    points, node = _distinct(in_blocks(embedding, train_set.x))
    index = NeighbourIndex.build(points, request.rng)
    near = index.search(points, neighbours + 1, lambda done: request.progress(done / 2))
    masses = _spread(Graph.of(near), node, request)
    reaches = reach(near)
    held_out = [_from_neighbours(_as_new(near, node, fold), reaches, _scores(next(masses))) for fold in request.folds]
    scores = _scores(next(masses))
    if (unreached := np.mean(scores.sum(1)[node] == 0)) >= _NOTEWORTHY:
        request.note(
            f"{unreached:.0%} of the training rows lie in groups that no label reaches through the graph. "
            "A selection will find rows to label there."
        )
    most = min(_MAX_KEPT_POINTS, _MAX_KEPT_SCORES // train_set.classes)
    kept = np.sort(request.rng.permutation(len(points))[:most])
    weights = embedding.weights() | {
        "points": points[kept].astype(np.int16),
        "centres": index.centres,
        "cell": index.cell[kept].astype(np.int32),
        "reach": reaches[kept],
        "scores": scores[kept].astype(np.float16),
        "neighbours": np.array([neighbours]),
    }
    return FitResult(weights, held_out)


def logits(weights: Weights, x: Array) -> Floats:
    index = NeighbourIndex(weights["points"].astype(np.float32), weights["centres"].copy(), weights["cell"])
    near = index.search(in_blocks(Embedding.of(weights), x), weights["neighbours"].item())
    return _from_neighbours(near, weights["reach"], weights["scores"])


def _from_neighbours(near: Neighbours, reaches: Floats, scores: Floats) -> Floats:
    """Evidence from the nodes' `reaches` [nodes] and `scores` [nodes, classes]."""
    share = affinity(near, reaches[near.rows]).astype(float)
    share /= np.maximum(share.sum(1, keepdims=True), 1e-30)
    mean = sum(part[:, None] * scores[rows] for part, rows in zip(share.T, near.rows.T, strict=True))
    return np.log(mean + _LEAST_SCORE)


def _as_new(near: Neighbours, node: Ints, fold: Ints) -> Neighbours:
    """The neighbours that a fold's rows would find if they were new: their own node only if other rows share it.

    A node's own scores would flatter the graph. They draw on the edges that lead to it, and a new row has none.
    """
    own = node[fold, None]
    alone = ~np.isin(own, np.delete(node, fold))
    places = alone + np.arange(near.rows.shape[1] - 1)
    return Neighbours(near.rows[own, places], near.squared[own, places])


def _distinct(points: Floats) -> tuple[Floats, Ints]:
    """One node per distinct point, or copies would be each other's only neighbours; and each row's node."""
    records = points.astype(np.int16).view(f"V{2 * points.shape[1]}")[:, 0]
    _, first, node = np.unique(records, return_index=True, return_inverse=True)
    return points[first], node


def _spread(graph: Graph, node: Ints, request: FitRequest) -> Iterator[Floats]:
    """[nodes, classes] label mass without each fold in turn, and last from all labels."""
    train_set, nodes = request.train_set, len(graph.adjacency)
    # A label need travel no further than to the next one.
    alpha = min(request.spec.alpha, 1 - 0.5 * len(np.unique(node[train_set.labelled])) / nodes)
    sources = request.training_sets
    together = max(1, _SPREAD_VALUES // (nodes * train_set.classes))
    for start in range(0, len(sources), together):
        batch = sources[start : start + together]
        seeds = np.zeros((nodes, len(batch), train_set.classes), np.float32)
        for place, rows in enumerate(batch):
            np.add.at(seeds[:, place], (node[rows], train_set.y[rows]), 1)

        def progress(done: float, start: int = start, count: int = len(batch)) -> None:
            request.progress((1 + (start + done * count) / len(sources)) / 2)

        yield from graph.spread(seeds.reshape(nodes, -1), alpha, progress).reshape(seeds.shape).swapaxes(0, 1)


def _scores(mass: Floats) -> Floats:
    """Class-mass normalisation, so that a class does not win by having more labels; then rows sum to 1.

    A node that no label reached gets zeros, which leaves it to the other learners.
    """
    scores = mass / np.maximum(mass.sum(0), 1e-30)
    return scores / np.maximum(scores.sum(1, keepdims=True), 1e-37)
