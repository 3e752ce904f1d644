"""Gradient boosting of oblivious trees, for tables: each level of a tree asks all its rows one question."""

import numpy as np
from scipy.special import softmax

from core.arrays import Array, Floats, Ints, Weights, in_blocks
from core.methods.propagation.learner import FitRequest, FitResult

_TREES, _DEPTH, _RATE = 50, 5, 0.4
_RIDGE = 2
_CUTS_PER_COLUMN = 16
# A level takes the best of a few random cuts, which keeps it from fitting noise.
_CUTS_PER_LEVEL = 48
# Leaves learn from the first number of rows, and cuts are judged on the second.
_MAX_ROWS, _JUDGING_ROWS = 10_000, 1000


def learn(request: FitRequest) -> FitResult:
    return request.refitted(lambda rows: _fit(request, request.rng.permutation(rows)[:_MAX_ROWS]), logits)


def logits(weights: Weights, x: Array) -> Floats:
    def summed(block: Floats) -> Floats:
        leaves = (block[:, weights["column"]] > weights["threshold"]) @ 2 ** np.arange(weights["column"].shape[1])
        return weights["values"][np.arange(leaves.shape[1]), leaves].sum(1)

    return in_blocks(summed, x).astype(float)


def _fit(request: FitRequest, rows: Ints) -> Weights:
    x, classes, rng = request.train_set.x[rows], request.train_set.classes, request.rng
    columns, thresholds = _cuts(x[:_JUDGING_ROWS])
    by_column, truth = np.ascontiguousarray(x.T), np.eye(classes, dtype=np.float32)[request.train_set.y[rows]]
    cuts, values = np.zeros((_TREES, _DEPTH), int), np.zeros((_TREES, 2**_DEPTH, classes), np.float32)
    logits = np.zeros_like(truth)
    for tree in range(_TREES):
        p = softmax(logits, axis=1)
        gradient, curvature = truth - p, p * (1 - p)
        start = rng.integers(max(len(x) - _JUDGING_ROWS, 0) + 1)
        judging = slice(start, start + _JUDGING_ROWS)
        terms, leaf = np.column_stack([gradient[judging], curvature[judging].mean(1)]), np.zeros(len(x), int)
        for level in range(_DEPTH):
            tried = rng.integers(len(columns), size=_CUTS_PER_LEVEL)
            answers = by_column[columns[tried], judging] > thresholds[tried, None]
            cuts[tree, level] = best = tried[_gains(answers, leaf[judging], terms).argmax()]
            leaf += (by_column[columns[best]] > thresholds[best]) << level
        members = np.eye(2**_DEPTH, dtype=np.float32)[leaf].T
        values[tree] = _RATE * (members @ gradient) / (members @ curvature + _RIDGE)
        logits += values[tree, leaf]
    return {"column": columns[cuts], "threshold": thresholds[cuts], "values": values}


def _cuts(x: Floats) -> tuple[Ints, Floats]:
    """Columns and thresholds, between neighbouring values at even quantiles. A column with two values has fewer."""
    columns, thresholds = [0], [np.inf]
    for column, ordered in enumerate(np.sort(x.T)):
        distinct = np.unique(ordered)
        if len(between := (distinct[1:] + distinct[:-1]) / 2):
            count = _CUTS_PER_COLUMN if len(between) > 1 else _CUTS_PER_COLUMN // 4
            quantiles = ordered[np.arange(1, count + 1) * len(x) // (count + 1)]
            thresholds.extend(between[np.searchsorted(between, quantiles).clip(max=len(between) - 1)])
            columns += [column] * count
    return np.array(columns, np.int32), np.array(thresholds, np.float32)


def _gains(answers: Array, leaf: Ints, terms: Floats) -> Floats:
    """[cuts] how far a Newton step lowers the loss once each of `answers` [cuts, N] has divided every leaf.

    `terms` [N, classes + 1] holds each row's gradient, and last its curvature.
    """
    by_leaf = np.zeros((len(leaf), leaf.max() + 1, terms.shape[1]), np.float32)
    by_leaf[np.arange(len(leaf)), leaf] = terms
    by_leaf = by_leaf.reshape(len(leaf), -1)
    yes = answers.astype(np.float32) @ by_leaf
    sums = np.stack([yes, by_leaf.sum(0) - yes], axis=1).reshape(len(answers), -1, terms.shape[1])
    return (np.square(sums[..., :-1]).sum(2) / (sums[..., -1] + _RIDGE)).sum(1)
