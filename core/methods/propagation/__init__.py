"""The default method: label spreading on a graph, blended with supervised learners by cross-validation."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import softmax

from core.arrays import Array, Floats
from core.context import Context
from core.methods import Problem, Weights
from core.methods.propagation import forest, graph, kernel, linear
from core.methods.propagation.blend import fit_blend
from core.methods.propagation.folds import hold_out
from core.methods.propagation.learner import Learner, Lesson, Task
from core.seeds import stream
from core.specs.methods.propagation import PropagationSpec

_LEARNERS: dict[str, Learner] = {"graph": graph, "logistic": linear, "kernel": kernel, "forest": forest}


@dataclass(frozen=True)
class _Trust:
    """A learner's weight before any label is seen."""

    expected: float
    doubt: float


_FOR_TABLES = {
    "graph": _Trust(0.2, 0.3),
    "logistic": _Trust(0.5, 0.3),
    "kernel": _Trust(0.3, 0.3),
    "forest": _Trust(0.4, 0.3),
}
_FOR_IMAGES = {"graph": _Trust(2, 0.5), "logistic": _Trust(0.1, 0.1), "kernel": _Trust(0.2, 0.3)}


def train(problem: Problem, spec: PropagationSpec, context: Context) -> Weights:
    trust = _FOR_TABLES if problem.features == "columns" else _FOR_IMAGES
    if not spec.blend:
        trust = {"graph": _FOR_IMAGES["graph"]}
    folds = hold_out(problem, stream(context.seed, "folds"))
    lessons: dict[str, Lesson] = {}
    for name in trust:

        def progress(done: float) -> None:
            context.monitor.progress((len(lessons) + done) / len(trust))

        lessons[name] = _LEARNERS[name].learn(
            Task(problem, spec, folds, stream(context.seed, name), progress)
        )

    blend = np.array([each.expected for each in trust.values()], float)
    if folds:
        held_out = np.stack([np.concatenate(lesson.held_out) for lesson in lessons.values()], axis=-1)
        doubt = np.array([each.doubt for each in trust.values()])
        blend = fit_blend(held_out, problem.y[np.concatenate(folds)], blend, doubt)
    return {
        f"{name}.{key}": value
        for (name, lesson), weight in zip(lessons.items(), blend, strict=True)
        for key, value in (lesson.weights | {"blend": np.array([weight])}).items()
    }


def predict(weights: Weights, spec: PropagationSpec, x: Array, device: torch.device) -> Floats:
    total = 0
    for name, learner in _LEARNERS.items():
        prefix = f"{name}."
        if own := {
            key.removeprefix(prefix): value for key, value in weights.items() if key.startswith(prefix)
        }:
            total += own["blend"] * learner.evidence(own, x)
    return softmax(total, axis=1)
