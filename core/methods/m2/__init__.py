"""The semi-supervised variational autoencoder M2 (Kingma et al., 2014), with any prior and divergence."""

from collections.abc import Sequence

import torch

from core.arrays import Array, Floats
from core.context import Context
from core.methods import Problem, Weights
from core.methods.m2.objective import M2Objective, Run
from core.methods.mlp import predict_mlp, weights_of
from core.specs.methods.m2 import M2Spec
from core.training.loop import fit

__all__ = ["Run", "predict", "train", "train_pack"]


def train_pack(runs: Sequence[Run], context: Context) -> list[Weights]:
    """Train `runs` as one batched model. The weights hold the classifier, the encoder and the decoder."""
    objective = M2Objective(runs, context.device)
    fit(objective, runs[0].spec, [run.seed for run in runs], context)
    return [weights_of(objective.model, run, objective.pool) for run in range(len(runs))]


def train(problem: Problem, spec: M2Spec, context: Context) -> Weights:
    return train_pack([Run(problem, spec, context.seed)], context)[0]


def predict(weights: Weights, spec: M2Spec, x: Array, device: torch.device) -> Floats:
    return predict_mlp(weights, spec, x)
