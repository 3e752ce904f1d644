"""The default method: label spreading on a graph, blended with supervised learners by cross-validation."""

import numpy as np
import torch
from scipy.special import softmax

from core.arrays import Array, Floats
from core.context import Context
from core.errors import BadData
from core.methods import Problem, Weights
from core.methods.propagation import boosting, focused, forest, graph, kernel, linear
from core.methods.propagation.blend import Trust, fit_blend
from core.methods.propagation.folds import hold_out
from core.methods.propagation.learner import Learner, Lesson, Task
from core.methods.shares import share_shift
from core.seeds import stream
from core.specs.methods.propagation import PropagationSpec

_LEARNERS: dict[str, Learner] = {
    "graph": graph,
    "logistic": linear,
    "kernel": kernel,
    "forest": forest,
    "focused": focused,
    "boosting": boosting,
}

# Distance means much between image features, and may mean nothing between the rows of a table.
_FOR_IMAGES = {"graph": Trust(2.5, 1), "logistic": Trust(0.1, 0.15), "kernel": Trust(0.3, 0.5)}
_FOR_TABLES = {
    "graph": Trust(0.15, 0.45),
    "logistic": Trust(0.25, 0.25),
    "kernel": Trust(0.3, 0.35),
    "forest": Trust(0.45, 0.4),
    "focused": Trust(0.25, 0.3),
    "boosting": Trust(0.3, 0.3),
}
# A wide table may still be one of many columns that say nothing, which only trees see through.
_FOR_EMBEDDINGS = _FOR_IMAGES | {"forest": Trust(0.1, 0.5), "focused": Trust(0.05, 0.6)}
# With fewer labels, a column's relevance is mostly chance.
_LABELS_TO_FOCUS = 50
# Its cost grows with their number, and its trees are too few for more.
_MOST_CLASSES_TO_BOOST = 20


def train(problem: Problem, spec: PropagationSpec, context: Context) -> Weights:
    monitor, trust = context.monitor, _trusted(problem, spec)
    folds = hold_out(problem, stream(context.seed, "folds"))
    lessons: dict[str, Lesson] = {}

    def progress(done: float) -> None:
        monitor.progress((len(lessons) + done) / len(trust))

    for name in trust:
        task = Task(problem, spec, folds, stream(context.seed, name), progress, monitor.note)
        lessons[name] = _LEARNERS[name].learn(task)

    blend = fit_blend(list(lessons.values()), [problem.y[fold] for fold in folds], list(trust.values()))
    weights = {"shift": np.zeros(problem.classes)}
    for (name, lesson), weight in zip(lessons.items(), blend, strict=True):
        own = lesson.weights | {"blend": np.array([weight])}
        weights |= {f"{name}.{key}": value for key, value in own.items()}

    rng = stream(context.seed, "shares")
    shift = share_shift(problem, lambda x: predict(weights, spec, x, context.device), rng)
    if np.ptp(shift) > np.log(2):
        monitor.note(
            "The classes seem to have other shares in the data than among the labelled rows, "
            "so predictions lean towards the classes that seem more common."
        )
    return weights | {"shift": shift}


def predict(weights: Weights, spec: PropagationSpec, x: Array, device: torch.device) -> Floats:
    total = weights["shift"]
    for name in (key.removesuffix(".blend") for key in sorted(weights) if key.endswith(".blend")):
        if name not in _LEARNERS:
            raise BadData(f"This model comes from a newer fewlabel, with the learner '{name}'. Upgrade to use it.")
        own = {key.partition(".")[2]: weights[key] for key in weights if key.startswith(f"{name}.")}
        total = total + own["blend"] * _LEARNERS[name].evidence(own, x)
    return softmax(total, axis=1)


def _trusted(problem: Problem, spec: PropagationSpec) -> dict[str, Trust]:
    """The learners to blend."""
    if not spec.blend:
        return {"graph": _FOR_IMAGES["graph"]}
    if problem.features != "columns":
        return _FOR_IMAGES
    unfit = {"focused": len(problem.labelled) < _LABELS_TO_FOCUS, "boosting": problem.classes > _MOST_CLASSES_TO_BOOST}
    learners = _FOR_TABLES if problem.tabular else _FOR_EMBEDDINGS
    return {name: trust for name, trust in learners.items() if not unfit.get(name)}
