"""A classifier with one hidden layer: `supervised`'s model `mlp`, and M2's q(y|x)."""

from collections.abc import Sequence
from typing import TypeVar

import torch
from scipy.special import softmax
from torch import Tensor, nn

from core.arrays import Array, Floats
from core.context import Context
from core.features.scaling import Scaler
from core.methods import Problem, Weights
from core.methods.blocks import in_blocks
from core.seeds import stream
from core.specs.methods.neural import NeuralSpec
from core.training.augment import Augmentation, dropout
from core.training.loop import fit
from core.training.noise import Noise
from core.training.pack import Linear, unpack
from core.training.rows import Batches, Pool

_HIDDEN = 256
_BLOCK = 4096
_TYPICAL_POWER, _LEAST_POWER = 0.12, 1e-3

_Rows = TypeVar("_Rows", Tensor, Floats)


def _equalized(x: _Rows, strength: float | None) -> _Rows:
    """Rows of pixels, each scaled towards one mean square."""
    if not strength:
        return x
    return x * (((x * x).mean(-1)[..., None] + _LEAST_POWER) / _TYPICAL_POWER) ** (-strength / 2)


class Classifier(nn.Module):
    def __init__(self, pool: Pool, classes: int, spec: NeuralSpec, seeds: Sequence[int]) -> None:
        super().__init__()
        generators = [stream(seed, "classifier") for seed in seeds]
        self.hidden = Linear(pool.size, _HIDDEN, generators)
        self.output = Linear(_HIDDEN, classes, generators)
        self._augment = Augmentation(pool.image, spec.warp or 0, spec.input_noise or 0, pool.device)
        self._dropout, self._equalize = spec.dropout, spec.equalize
        self.perturbs = bool(spec.warp or spec.input_noise or spec.dropout)
        """Whether `noise` changes anything."""

    def forward(self, x: Tensor, noise: Noise | None = None) -> Tensor:
        """log q(y|x), float32 [P, B, classes]. With `noise`, under augmentation and dropout."""
        hidden = self.hidden(_equalized(self._augment(x, noise) if noise else x, self._equalize)).relu_()
        if noise:
            hidden = dropout(hidden, self._dropout or 0, noise)
        return self.output(hidden).float().log_softmax(-1)


def cross_entropy(log_q: Tensor, y: Tensor) -> Tensor:
    """[P] means, from log-probabilities [P, B, classes] and classes [P, B]."""
    return -log_q.gather(-1, y[..., None]).mean((1, 2))


def weights_of(model: nn.Module, run: int, pool: Pool) -> Weights:
    """One run of a model that has a `classifier`, in the form that `predict_mlp` takes."""
    return unpack(model, run) | pool.scaler.weights()


class _Supervised:
    def __init__(self, problem: Problem, spec: NeuralSpec, context: Context) -> None:
        assert spec.batch_size
        seeds, device = [context.seed], context.device
        self.pool = Pool(problem.x, device)
        self.model = nn.ModuleDict({"classifier": Classifier(self.pool, problem.classes, spec, seeds)})
        self.model.to(device)
        self.batches = [Batches([problem.labelled], spec.batch_size, seeds, "labelled", device)]
        self._y = torch.tensor(problem.y, dtype=torch.int64, device=device)

    def figures(self, rows: Sequence[Tensor], noise: Noise, done: Tensor) -> dict[str, Tensor]:
        return {"loss": cross_entropy(self.model["classifier"](self.pool[rows[0]], noise), self._y[rows[0]])}


def fit_mlp(problem: Problem, spec: NeuralSpec, context: Context) -> Weights:
    objective = _Supervised(problem, spec, context)
    fit(objective, spec, context)
    return weights_of(objective.model, 0, objective.pool)


def predict_mlp(weights: Weights, spec: NeuralSpec, x: Array) -> Floats:
    """In float64 on the CPU, so that a row's scores depend neither on its batch nor on the device."""

    def layer(name: str, inputs: Floats) -> Floats:
        return inputs @ weights[f"classifier.{name}.weight"] + weights[f"classifier.{name}.bias"]

    def logits(block: Array) -> Floats:
        inputs: Floats = Scaler.of(weights)(block).astype(float)
        return layer("output", layer("hidden", _equalized(inputs, spec.equalize)).clip(0))

    return softmax(in_blocks(logits, x, _BLOCK), axis=1)
