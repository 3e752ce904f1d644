"""FixMatch (Sohn et al., 2020), started from `propagation`'s labels."""

from dataclasses import replace

import numpy as np
import torch
from scipy.special import softmax

from core.arrays import Array, Floats, Weights, in_blocks
from core.context import Context
from core.features.handcrafted import hog
from core.methods import TrainingSet
from core.methods.fixmatch import FixMatchSpec
from core.methods.fixmatch.objective import FixMatchNetwork, FixMatchObjective
from core.methods.propagation import PropagationSpec
from core.methods.propagation import model as propagation
from core.monitor import Monitor
from core.training.loop import fit
from core.training.networks import classes_of, outputs, saved

_PREFIX = "start."
# So that the network can overrule any one score.
_LEAST_SCORE = 1e-6
_IMAGES_AT_ONCE, _ROWS_AT_ONCE = 256, 32_768


def train(train_set: TrainingSet, spec: FixMatchSpec, context: Context) -> Weights:
    """The network's weights, and `propagation`'s if it keeps a say."""
    start, first_logits = fit_start(train_set, spec, context) if spec.start == "propagation" else ({}, None)
    objective = FixMatchObjective(train_set, first_logits, spec, context)
    fit(objective, spec, context)
    return saved(objective.student, objective.pool) | (start if spec.anchor else {})


def predict(weights: Weights, spec: FixMatchSpec, x: Array, device: torch.device) -> Floats:
    network = FixMatchNetwork(x.shape[1:], classes_of(weights, "head"), spec)
    logits = outputs(network, FixMatchNetwork.forward, weights, x, device)
    if spec.anchor:
        logits = (1 - spec.anchor) * logits + spec.anchor * predict_start(weights, spec, x, device)
    return softmax(logits, axis=1)


def fit_start(train_set: TrainingSet, spec: FixMatchSpec, context: Context) -> tuple[Weights, Floats]:
    """The weights that `predict_start` takes, and its logits for the pool, but sure of each label that is given."""
    monitor = _Prelude(context.monitor)
    seen = replace(train_set, x=_features(train_set.x, monitor))
    if train_set.features == "pixels":
        seen = replace(seen, features="hog")
    weights = propagation.train(seen, PropagationSpec(dataset=spec.dataset), replace(context, monitor=monitor))

    def block_logits(x: Array) -> Floats:
        monitor.progress(0)
        return _logits(weights, spec, x, context.device)

    logits, rows = in_blocks(block_logits, seen.x, _ROWS_AT_ONCE), train_set.labelled
    logits[rows] = np.where(train_set.y[rows, None] == np.arange(train_set.classes), 0, np.log(_LEAST_SCORE))
    return {_PREFIX + name: array for name, array in weights.items()}, logits


def predict_start(weights: Weights, spec: FixMatchSpec, x: Array, device: torch.device) -> Floats:
    """Logits, float32 [N, classes]."""
    own = {name.removeprefix(_PREFIX): array for name, array in weights.items() if name.startswith(_PREFIX)}
    return _logits(own, spec, _features(x, Monitor()), device)


def _logits(weights: Weights, spec: FixMatchSpec, features: Array, device: torch.device) -> Floats:
    scores = propagation.predict(weights, PropagationSpec(dataset=spec.dataset), features, device)
    return np.log(scores.clip(_LEAST_SCORE), dtype=np.float32)


def _features(x: Array, monitor: Monitor) -> Floats:
    """Pixels become `hog` features, between which distance means far more."""

    def histograms(images: Array) -> Floats:
        monitor.progress(0)
        return hog(torch.tensor(images)).numpy()

    return in_blocks(histograms, x, _IMAGES_AT_ONCE) if x.dtype == np.uint8 else x


class _Prelude(Monitor):
    """Keeps a run alive and stoppable during work that its progress figure leaves out."""

    def __init__(self, run: Monitor) -> None:
        super().__init__()
        self._run = run

    def progress(self, fraction: float) -> None:
        self._run.progress(0)

    def note(self, text: str) -> None:
        self._run.note(text)
