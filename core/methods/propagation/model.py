"""The default method: label spreading on a graph, blended with supervised learners by cross-validation."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from core.arrays import Array, Floats, Ints, Weights
from core.context import Context
from core.errors import BadData
from core.methods import TrainingSet
from core.methods.propagation import PropagationSpec, boosting, focused, forest, graph, kernel, linear
from core.methods.propagation.learner import FitRequest, FitResult, Learner, hold_out
from core.methods.shares import share_shift
from core.seeds import stream
from core.specs.features import extractors


@dataclass(frozen=True)
class WeightPrior:
    """A normal prior on a learner's weight. It decides while the labels are too few to."""

    mean: float
    deviation: float


_LEARNERS: dict[str, Learner] = {
    "graph": graph,
    "logistic": linear,
    "kernel": kernel,
    "forest": forest,
    "focused": focused,
    "boosting": boosting,
}

# Distance means much between image features, and may mean nothing between the rows of a table.
_FOR_IMAGES = {"graph": WeightPrior(2.5, 1), "logistic": WeightPrior(0.1, 0.15), "kernel": WeightPrior(0.3, 0.5)}
_FOR_TABLES = {
    "graph": WeightPrior(0.15, 0.45),
    "logistic": WeightPrior(0.25, 0.25),
    "kernel": WeightPrior(0.3, 0.35),
    "forest": WeightPrior(0.45, 0.4),
    "focused": WeightPrior(0.25, 0.3),
    "boosting": WeightPrior(0.3, 0.3),
}
# A wide table may still be one of many columns that say nothing, which only trees see through.
_FOR_EMBEDDINGS = _FOR_IMAGES | {"forest": WeightPrior(0.1, 0.5), "focused": WeightPrior(0.05, 0.6)}
# With fewer labels, a column's relevance is mostly chance.
_LABELS_TO_FOCUS = 50
# Its cost grows with their number, and its trees are too few for more.
_MOST_CLASSES_TO_BOOST = 20


def train(train_set: TrainingSet, spec: PropagationSpec, context: Context) -> Weights:
    monitor, priors = context.monitor, _priors(train_set, spec)
    folds = hold_out(train_set, stream(context.seed, "folds"))
    results: dict[str, FitResult] = {}

    def progress(done: float) -> None:
        monitor.progress((len(results) + done) / len(priors))

    for name in priors:
        request = FitRequest(train_set, spec, folds, stream(context.seed, name), progress, monitor.note)
        results[name] = _LEARNERS[name].learn(request)

    blend = fit_blend(list(results.values()), [train_set.y[fold] for fold in folds], list(priors.values()))
    weights = {"shift": np.zeros(train_set.classes)}
    for (name, result), weight in zip(results.items(), blend, strict=True):
        own = result.weights | {"blend": np.array([weight])}
        weights |= {f"{name}.{key}": value for key, value in own.items()}

    rng = stream(context.seed, "shares")
    shift = share_shift(train_set, lambda x: predict(weights, spec, x, context.device), rng)
    if np.ptp(shift) > np.log(2):
        monitor.note(
            "The classes seem to have other shares in the data than among the labelled rows, "
            "so predictions lean towards the classes that seem more common. If test rows were picked by class too, "
            "accuracy on the data as a whole will differ from theirs: label rows drawn at random to measure it."
        )
    return weights | {"shift": shift}


def predict(weights: Weights, spec: PropagationSpec, x: Array, device: torch.device) -> Floats:
    total = weights["shift"]
    for name in (key.removesuffix(".blend") for key in sorted(weights) if key.endswith(".blend")):
        if name not in _LEARNERS:
            raise BadData(f"This model comes from a newer fewlabel, with the learner '{name}'. Upgrade to use it.")
        own = {key.partition(".")[2]: weights[key] for key in weights if key.startswith(f"{name}.")}
        total = total + own["blend"] * _LEARNERS[name].logits(own, x)
    return softmax(total, axis=1)


def _priors(train_set: TrainingSet, spec: PropagationSpec) -> dict[str, WeightPrior]:
    """The learners to blend."""
    if not spec.blend:
        return {"graph": _FOR_IMAGES["graph"]}
    if train_set.features in extractors():
        return _FOR_IMAGES
    unfit = {
        "focused": len(train_set.labelled) < _LABELS_TO_FOCUS,
        "boosting": train_set.classes > _MOST_CLASSES_TO_BOOST,
    }
    learners = _FOR_TABLES if train_set.tabular else _FOR_EMBEDDINGS
    return {name: priors for name, priors in learners.items() if not unfit.get(name)}


def fit_blend(results: list[FitResult], labels: list[Ints], priors: list[WeightPrior]) -> Floats:
    """Positive weights w under which softmax(w . logits) best predicts each fold's held-out `labels`."""
    mean, deviation = np.array([(each.mean, each.deviation) for each in priors]).T
    if not labels:
        return mean
    logits = np.stack([np.concatenate(result.held_out) for result in results], axis=-1)
    truth = np.arange(len(logits)), np.concatenate(labels)

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        log_p = log_softmax(logits @ weights, axis=1)
        error = np.exp(log_p)
        error[truth] -= 1
        surprise = (weights - mean) / deviation
        loss = surprise @ surprise / 2 - log_p[truth].sum()
        return loss, np.tensordot(error, logits, 2) + surprise / deviation

    # No weight falls to zero: a learner that is outvoted still decides where the others are silent.
    bounds = [(weight / 100, None) for weight in mean]
    return minimize(loss_and_gradient, mean, jac=True, method="L-BFGS-B", bounds=bounds).x
