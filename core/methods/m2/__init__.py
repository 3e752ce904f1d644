"""The semi-supervised variational autoencoder M2 (Kingma et al., 2014), with any prior and divergence."""

from collections.abc import Iterator, Sequence

import torch

from core.arrays import Array, Floats
from core.context import Context
from core.methods import Problem, Run, Weights
from core.methods.m2.objective import M2Objective
from core.methods.mlp import predict_mlp, weights_of
from core.specs.methods.m2 import M2Spec
from core.training.loop import Training, fit


def train(problem: Problem, spec: M2Spec, context: Context) -> Weights:
    """The weights hold the classifier, the encoder and the decoder."""
    objective = M2Objective([Run(problem, spec, context)])
    fit(objective, spec, context)
    return weights_of(objective.model, 0, objective.pool)


def train_pack(runs: Sequence[Run[M2Spec]]) -> Iterator[tuple[int, Weights | Exception]]:
    objective, finished = M2Objective(runs), list(range(len(runs)))
    for run, ending in Training(objective, runs[0].spec, [run.context for run in runs]).run():
        finished.remove(run)
        yield run, ending
    for run in finished:
        yield run, weights_of(objective.model, run, objective.pool)


def predict(weights: Weights, spec: M2Spec, x: Array, device: torch.device) -> Floats:
    return predict_mlp(weights, spec, x)
