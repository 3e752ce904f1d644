"""Domain-adversarial training (Ganin et al., 2016), and the two networks that it is judged by."""

from collections.abc import Callable
from functools import partial
from math import ceil

import torch
from scipy.special import softmax
from torch import Tensor

from core.arrays import Array, Floats, Ints
from core.context import Context
from core.methods import Problem, Weights
from core.methods.dann.network import Network
from core.methods.dann.objective import DannObjective
from core.methods.dann.polarity import polarities_differ
from core.methods.dann.teacher import teach
from core.methods.networks import classes_of, outputs, saved
from core.seeds import stream
from core.specs.methods.dann import DannSpec
from core.specs.methods.neural import epochs_for
from core.training.loop import fit
from core.training.phases import Phases


def train_with_controls(problem: Problem, spec: DannSpec, context: Context) -> tuple[Weights, dict[str, Weights]]:
    """The adapted network, and those that judge it.

    `source_only` has the same augmentation and never sees the target. `reverse`, if the spec asks for it, is adapted
    from the target, as the model labels it, back to the source.
    """
    assert problem.target is not None
    source, y, target = problem.x[problem.labelled], problem.y[problem.labelled], problem.target
    if spec.invert == "auto":
        spec = spec.replace(invert=polarities_differ(problem.x, target))
        if spec.invert:
            context.monitor.note("The domains differ in light on dark, so training also saw negatives (`invert`).")
    phases = Phases({"baseline_": 1, "": 2.3} | ({"reverse_": 2.3} if spec.reverse_validation else {}), context)

    def learn(phase: str, x: Array, y: Ints, unlabelled: Array | None, spec: DannSpec) -> Weights:
        taught = None
        if unlabelled is not None and spec.consistency and problem.features != "pixels" and not problem.tabular:
            taught = teach(x, y, problem.classes, unlabelled, stream(context.seed, "dann teacher"))
        objective = DannObjective(x, y, problem.classes, unlabelled, taught, spec, context)
        phases.run(phase, partial(fit, objective, spec, sgd=spec.optimiser == "sgd", clip=spec.clip_norm))
        return saved(objective.network, objective.pool)

    controls = {"source_only": learn("baseline_", source, y, None, spec)}
    adapted = learn("", source, y, target, spec)
    if spec.reverse_validation:
        assert spec.epochs and spec.batch_size
        steps = ceil(spec.epochs * max(len(source) / spec.batch_size, 1))
        as_long = spec.replace(epochs=epochs_for(steps, len(target), spec.batch_size))
        guesses = predict(adapted, spec, target, context.device).argmax(1)
        controls["reverse"] = learn("reverse_", target, guesses, problem.x, as_long)
    return adapted, controls


def train(problem: Problem, spec: DannSpec, context: Context) -> Weights:
    return train_with_controls(problem, spec, context)[0]


def predict(weights: Weights, spec: DannSpec, x: Array, device: torch.device) -> Floats:
    return softmax(_apply(Network.forward, weights, spec, x, device), axis=1)


def embed(weights: Weights, spec: DannSpec, x: Array, device: torch.device) -> Floats:
    """[N, width] features, as the two heads see them."""
    return _apply(Network.features, weights, spec, x, device)


def _apply(
    part: Callable[[Network, Tensor], Tensor], weights: Weights, spec: DannSpec, x: Array, device: torch.device
) -> Floats:
    return outputs(Network(x.shape[1:], classes_of(weights, "label_head"), spec), part, weights, x, device)
