"""Domain-adversarial training (Ganin et al., 2016), and the two networks that it is judged by."""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil

import numpy as np
import torch
from scipy.special import softmax
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from core.arrays import Array, Bytes, Floats, Ints, Weights
from core.context import Context
from core.methods import Trained, TrainingSet
from core.methods.dann import DannSpec
from core.methods.dann.objective import DannNetwork, DannObjective
from core.methods.dann.teacher import teach
from core.seeds import stream
from core.specs.diagnostics import Diagnostics, Domains, Scatter
from core.specs.neural import epochs_for
from core.training.loop import fit
from core.training.networks import classes_of, outputs, saved
from core.training.phases import Phases

_POLARITY_SAMPLE = 2000
_CLEAR_DIFFERENCE = 0.25
_POINTS = 300


def adapt(train_set: TrainingSet, spec: DannSpec, context: Context) -> Trained:
    """The adapted network, and those that judge it.

    `source_only` has the same augmentation and never sees the target. `reverse`, if the spec asks for it, is adapted
    from the target, as the model labels it, back to the source.
    """
    assert train_set.target is not None
    source, y, target = train_set.x[train_set.labelled], train_set.y[train_set.labelled], train_set.target
    if spec.invert == "auto":
        spec = spec.replace(invert=polarities_differ(train_set.x, target))
        if spec.invert:
            context.monitor.note("The domains differ in light on dark, so training also saw negatives (`invert`).")
    phases = Phases({"baseline_": 1, "": 2.3} | ({"reverse_": 2.3} if spec.reverse_validation else {}), context)

    def learn(phase: str, x: Array, y: Ints, unlabelled: Array | None, spec: DannSpec) -> Weights:
        taught = None
        if unlabelled is not None and spec.consistency and train_set.features != "pixels" and not train_set.tabular:
            taught = teach(x, y, train_set.classes, unlabelled, stream(context.seed, "dann teacher"))
        objective = DannObjective(x, y, train_set.classes, unlabelled, taught, spec, context)
        phases.run(phase, partial(fit, objective, spec, sgd=spec.optimiser == "sgd", clip=spec.clip_norm))
        return saved(objective.network, objective.pool)

    controls = {"source_only": learn("baseline_", source, y, None, spec)}
    adapted = learn("", source, y, target, spec)
    if spec.reverse_validation:
        steps = ceil(spec.epochs * max(len(source) / spec.batch_size, 1))
        as_long = spec.replace(epochs=epochs_for(steps, len(target), spec.batch_size))
        guesses = predict(adapted, spec, target, context.device).argmax(1)
        controls["reverse"] = learn("reverse_", target, guesses, train_set.x, as_long)
    return Trained(adapted, controls)


def predict(weights: Weights, spec: DannSpec, x: Array, device: torch.device) -> Floats:
    return softmax(_apply(DannNetwork.forward, weights, spec, x, device), axis=1)


def embed(weights: Weights, spec: DannSpec, x: Array, device: torch.device) -> Floats:
    """[N, width] features, as the two heads see them."""
    return _apply(DannNetwork.features, weights, spec, x, device)


def _apply(
    part: Callable[[DannNetwork, Tensor], Tensor], weights: Weights, spec: DannSpec, x: Array, device: torch.device
) -> Floats:
    return outputs(DannNetwork(x.shape[1:], classes_of(weights, "label_head"), spec), part, weights, x, device)


def polarities_differ(source: Bytes, target: Bytes) -> bool:
    return abs(_light_on_dark(source) - _light_on_dark(target)) > _CLEAR_DIFFERENCE


def _light_on_dark(images: Bytes) -> float:
    """The share of images [N, H, W, C] that are lighter as a whole than along their border."""
    grey = images[:: -(-len(images) // _POLARITY_SAMPLE)].mean(3)
    border = np.concatenate([grey[:, 0], grey[:, -1], grey[:, :, 0], grey[:, :, -1]], axis=1)
    return float(np.mean(grey.mean((1, 2)) > border.mean(1)))


def diagnose(
    trained: Trained, train_set: TrainingSet, classes: Sequence[str], spec: DannSpec, context: Context
) -> Diagnostics:
    """Both domains in two dimensions, before and after adaptation."""
    assert train_set.target is not None
    source, target = (x[stream(0, "domains").permutation(len(x))[:_POINTS]] for x in (train_set.x, train_set.target))

    def scatter(weights: Weights) -> Scatter:
        features = embed(weights, spec, np.concatenate([source, target]), context.device).astype(float)
        directions, lengths, _ = randomized_svd(features - features.mean(0), 2, random_state=0)
        plane = directions * lengths
        points = (plane / (np.abs(plane).max() or 1)).round(3).tolist()
        return Scatter(source=points[: len(source)], target=points[len(source) :])

    before, after = scatter(trained.controls["source_only"]), scatter(trained.weights)
    return Diagnostics(domains=Domains(before=before, after=after))
