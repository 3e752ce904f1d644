"""A one-vs-rest transductive SVM, fitted in an explicit feature space of bounded size."""

import numpy as np
import torch
from scipy.special import softmax

from core.arrays import Array, Floats, Ints, Weights, in_blocks
from core.context import Context
from core.data.labels import UNLABELLED
from core.features.projection import Projection
from core.methods import TrainingSet
from core.methods.radial import RadialBasis
from core.methods.tsvm import TsvmSpec
from core.methods.tsvm.solver import transduce
from core.seeds import stream

_MAX_UNLABELLED = 60_000
_SAMPLE = 10_000
# Turns outputs, which are near 1 and -1, into scores.
_SHARPNESS = 3


def train(train_set: TrainingSet, spec: TsvmSpec, context: Context) -> Weights:
    rng = stream(context.seed, "tsvm")
    unlabelled = rng.permutation(np.flatnonzero(train_set.y == UNLABELLED))
    if len(unlabelled) > _MAX_UNLABELLED:
        context.monitor.note(f"The TSVM used a random {_MAX_UNLABELLED:,} of the unlabelled rows.")
    rows = np.concatenate([train_set.labelled, unlabelled[:_MAX_UNLABELLED]])
    if spec.kernel == "rbf":
        landmarks = np.concatenate([rng.permutation(train_set.labelled), unlabelled])
        space, transform = _nystroem(RadialBasis.fit(train_set.x, landmarks, spec.rank, rng))
    else:
        space, transform = _principal(train_set.x[rng.permutation(rows)[:_SAMPLE]], spec.rank)

    def features(block: Ints) -> Floats:
        z = _basis(space, spec, train_set.x[block]).astype(np.float32) @ transform
        return np.column_stack([z, np.ones(len(z), np.float32)])

    w = transduce(in_blocks(features, rows), train_set, spec, context.monitor)
    return space | {"coefficients": transform @ w[:, :-1].T, "bias": w[:, -1].copy()}


def predict(weights: Weights, spec: TsvmSpec, x: Array, device: torch.device) -> Floats:
    outputs = in_blocks(lambda block: _basis(weights, spec, block) @ weights["coefficients"], x)
    return softmax(_SHARPNESS * (outputs + weights["bias"]), axis=1)


def _basis(space: Weights, spec: TsvmSpec, x: Array) -> Floats:
    if spec.kernel == "rbf":
        return RadialBasis.of(space)(x)
    return Projection.of(space)(x)


def _nystroem(basis: RadialBasis) -> tuple[Weights, Floats]:
    """The basis, and the matrix after which its dot products approximate the RBF kernel."""
    values, vectors = np.linalg.eigh(basis(basis.landmarks))
    kept = values > 1e-7 * values[-1]
    return basis.weights(), (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32)


def _principal(sample: Array, rank: int) -> tuple[Weights, Floats]:
    """Principal components, and the matrix that gives them a mean squared length of 1."""
    projection = Projection.fit(sample, rank)
    length = float(np.linalg.norm(projection(sample).std(0))) or 1
    transform = np.eye(len(projection.components), dtype=np.float32) / length
    return projection.weights(), transform
