"""FixMatch (Sohn et al., 2020), started from `propagation`'s labels."""

import torch
from scipy.special import softmax

from core.arrays import Array, Floats
from core.context import Context
from core.methods import Problem, Weights
from core.methods.fixmatch.network import Network
from core.methods.fixmatch.objective import FixMatchObjective
from core.methods.fixmatch.start import fit_start, predict_start
from core.methods.networks import classes_of, outputs, saved
from core.specs.methods.fixmatch import FixMatchSpec
from core.training.loop import fit


def train(problem: Problem, spec: FixMatchSpec, context: Context) -> Weights:
    """The network's weights, and `propagation`'s if it keeps a say."""
    start, first_logits = fit_start(problem, spec, context) if spec.start == "propagation" else ({}, None)
    objective = FixMatchObjective(problem, first_logits, spec, context)
    fit(objective, spec, context)
    return saved(objective.student, objective.pool) | (start if spec.anchor else {})


def predict(weights: Weights, spec: FixMatchSpec, x: Array, device: torch.device) -> Floats:
    network = Network(x.shape[1:], classes_of(weights, "head"), spec)
    logits = outputs(network, Network.forward, weights, x, device)
    if spec.anchor:
        logits = (1 - spec.anchor) * logits + spec.anchor * predict_start(weights, spec, x, device)
    return softmax(logits, axis=1)
