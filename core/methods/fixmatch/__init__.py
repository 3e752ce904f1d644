"""FixMatch (Sohn et al., 2020), started from `propagation`'s labels."""

import torch
from scipy.special import softmax

from core.arrays import Array, Floats
from core.context import Context
from core.methods import Problem, Weights
from core.methods.fixmatch.network import Network
from core.methods.fixmatch.objective import FixMatchObjective
from core.methods.fixmatch.start import propagated
from core.methods.networks import classes_of, outputs, saved
from core.specs.methods.fixmatch import FixMatchSpec
from core.training.loop import fit


def train(problem: Problem, spec: FixMatchSpec, context: Context) -> Weights:
    start = propagated(problem, spec, context) if spec.start == "propagation" else None
    objective = FixMatchObjective(problem, start, spec, context)
    fit(objective, spec, context)
    return saved(objective.student, objective.pool)


def predict(weights: Weights, spec: FixMatchSpec, x: Array, device: torch.device) -> Floats:
    network = Network(x.shape[1:], classes_of(weights, "head"), spec).eval()
    return softmax(outputs(network, Network.forward, weights, x, device), axis=1)
