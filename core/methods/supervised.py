"""Learning from the labelled rows alone."""

import torch

from core.arrays import Array, Floats
from core.context import Context
from core.methods import Problem, Weights
from core.methods.logistic import fit_logistic, predict_logistic
from core.methods.mlp import fit_mlp, predict_mlp
from core.methods.smallnet import fit_smallnet, predict_smallnet
from core.specs.methods.supervised import SupervisedSpec


def train(problem: Problem, spec: SupervisedSpec, context: Context) -> Weights:
    if spec.model == "smallnet":
        return fit_smallnet(problem, spec, context)
    return fit_mlp(problem, spec, context) if spec.neural else fit_logistic(problem)


def predict(weights: Weights, spec: SupervisedSpec, x: Array, device: torch.device) -> Floats:
    if spec.model == "smallnet":
        return predict_smallnet(weights, spec, x, device)
    return predict_mlp(weights, spec, x) if spec.neural else predict_logistic(weights, x)
