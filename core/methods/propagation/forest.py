"""Extremely randomised trees, for tables: they ignore irrelevant columns, which blur every distance."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeClassifier

from core.arrays import Array, Floats, Ints, Weights, in_blocks
from core.methods.propagation.learner import FitRequest, FitResult

_TREES = 120
_ROWS_PER_TREE = 20_000
_MAX_LEAVES = 2048
_COLUMNS_PER_SPLIT = 40
_LEAST_VOTE = 0.03
_RELEVANCE_TREES = 10
_RELEVANCE_LEAVES = 128
# Few enough for a walk's arrays to stay in a CPU's cache.
_WALKING_ROWS = 256
_STEPS_PER_CHECK = 4


@dataclass(frozen=True)
class _Tree:
    """One entry per node. A leaf's children are -1."""

    children: Ints
    column: Ints
    threshold: Floats
    vote: Ints

    @classmethod
    def of(cls, grown: ExtraTreeClassifier) -> Self:
        tree = grown.tree_
        children = np.stack([tree.children_left, tree.children_right], axis=1)
        # Copies, since views would keep alive a count per node and class.
        column, threshold = tree.feature.astype(np.int32), tree.threshold.copy()
        return cls(children, column, threshold, grown.classes_[tree.value[:, 0].argmax(1)])


@dataclass(frozen=True)
class _Walk:
    """A forest laid out so that every row steps down every tree at once."""

    forest: Weights
    children: Ints
    """[2 nodes] each node's left and right child among all nodes. A leaf leads to itself."""
    column: Ints

    @classmethod
    def of(cls, forest: Weights) -> Self:
        roots, children = forest["roots"], forest["children"]
        own_root = np.repeat(roots, np.diff(roots, append=len(children)))
        linked = np.where(children < 0, np.arange(len(children))[:, None], own_root[:, None] + children)
        return cls(forest, linked.ravel(), forest["column"].clip(min=0).astype(np.int64))

    def votes(self, x: Floats) -> Floats:
        """[N, classes] shares of the trees."""
        roots, threshold, classes = self.forest["roots"], self.forest["threshold"], self.forest["classes"].item()
        values, width = x.astype(float).ravel(), x.shape[1]
        start, node = np.tile(np.arange(len(x)) * width, len(roots)), np.repeat(roots, len(x))
        counts = np.zeros(len(x) * classes)
        while len(node):
            for _ in range(_STEPS_PER_CHECK):
                right = values.take(start + self.column.take(node)) > threshold.take(node)
                node = self.children.take(2 * node + right)
            arrived = self.children.take(2 * node) == node
            done, walking = np.flatnonzero(arrived), np.flatnonzero(~arrived)
            ballots = start[done] // width * classes + self.forest["vote"][node[done]]
            counts += np.bincount(ballots, minlength=len(counts))
            start, node = start[walking], node[walking]
        return counts.reshape(len(x), classes) / len(roots)


def learn(request: FitRequest) -> FitResult:
    """Trees take turns to go without a fold, so the one forest also gives the held-out logits."""
    train_set, allowed = request.train_set, request.training_sets
    trees, turns = [], len(allowed)
    for number in range(_TREES):
        request.progress(number / _TREES)
        rows = request.rng.permutation(allowed[number % turns])[:_ROWS_PER_TREE]
        trees.append(_Tree.of(_grow(train_set.x[rows], train_set.y[rows], _MAX_LEAVES, request.rng)))
    held_out = [
        logits(_joined(trees[turn::turns], train_set.classes), train_set.x[fold])
        for turn, fold in enumerate(request.folds)
    ]
    return FitResult(_joined(trees, train_set.classes), held_out)


def logits(weights: Weights, x: Array) -> Floats:
    return np.log(in_blocks(_Walk.of(weights).votes, x, _WALKING_ROWS) + _LEAST_VOTE)


def relevance(x: Floats, y: Ints, rng: np.random.Generator) -> Floats:
    """float32 [D] the share of the impurity that splits on each column remove, in small trees."""
    trees = [_grow(x, y, _RELEVANCE_LEAVES, rng) for _ in range(_RELEVANCE_TREES)]
    return np.mean([tree.feature_importances_ for tree in trees], axis=0, dtype=np.float32)


def _grow(x: Floats, y: Ints, leaves: int, rng: np.random.Generator) -> ExtraTreeClassifier:
    tree = ExtraTreeClassifier(
        max_features=min((x.shape[1] + 1) // 2, _COLUMNS_PER_SPLIT),
        max_leaf_nodes=leaves,
        random_state=np.random.RandomState(rng.bit_generator),
    )
    with config_context(skip_parameter_validation=True), warnings.catch_warnings():
        # Few labels per class look like regression to scikit-learn.
        warnings.filterwarnings("ignore", "The number of unique classes")
        return tree.fit(x, y, check_input=False)


def _joined(trees: list[_Tree], classes: int) -> Weights:
    """All nodes in one table; a child's number is relative to its tree's root."""
    sizes = [len(tree.vote) for tree in trees]
    return {
        "classes": np.array([classes]),
        "roots": np.cumsum(sizes) - sizes,
        "children": np.concatenate([tree.children for tree in trees]).astype(np.int16),
        "column": np.concatenate([tree.column for tree in trees]),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "vote": np.concatenate([tree.vote for tree in trees]).astype(np.int32),
    }
