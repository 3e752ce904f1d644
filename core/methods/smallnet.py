"""`supervised`'s model `smallnet`: five convolutions, two poolings and two dense layers.

Lim, Park and Lee (2021) give only those counts. The widths and the order are ours.
"""

from collections.abc import Sequence
from math import ceil

import torch
from scipy.special import softmax
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from core.arrays import Array, Floats
from core.context import Context
from core.methods import Problem, Weights
from core.methods.networks import classes_of, dense, initialise, outputs, saved, shaped
from core.seeds import stream
from core.specs.methods.neural import NeuralSpec
from core.training.augment import Augmentation, dropout
from core.training.loop import fit
from core.training.noise import Noise
from core.training.rows import Batches, Pool

_HIDDEN = 128


class SmallNet(nn.Module):
    """For images of `shape` (H, W, C)."""

    def __init__(self, shape: tuple[int, ...], classes: int, spec: NeuralSpec) -> None:
        super().__init__()
        self._shape, self._equalize, self._dropout = shape, spec.equalize, spec.dropout or 0
        height, width, channels = shape

        def convolution(inputs: int, outputs: int, *, pooled: bool = False) -> list[nn.Module]:
            pooling = [nn.MaxPool2d(2, ceil_mode=True)] if pooled else []
            return [nn.Conv2d(inputs, outputs, 3, padding=1), *pooling, nn.ReLU(inplace=True)]

        self.body = nn.Sequential(
            *convolution(channels, 16, pooled=True),
            *convolution(16, 32),
            *convolution(32, 32, pooled=True),
            *convolution(32, 64),
            *convolution(64, 64),
            nn.Flatten(),
            nn.Linear(64 * ceil(height / 4) * ceil(width / 4), _HIDDEN),
            nn.ReLU(inplace=True),
        )
        self.head = dense(_HIDDEN, classes)

    def forward(self, x: Tensor, noise: Noise | None = None) -> Tensor:
        """Class logits, float32 [B, classes], from flattened images [B, size]. With `noise`, under dropout."""
        hidden = self.body(shaped(x, self._shape, self._equalize))
        return self.head(dropout(hidden[None], self._dropout, noise)[0] if noise else hidden).float()


class _Objective:
    def __init__(self, problem: Problem, spec: NeuralSpec, context: Context) -> None:
        assert spec.batch_size
        device = context.device
        self.pool = Pool(problem.x, device)
        self.model = SmallNet(problem.x.shape[1:], problem.classes, spec)
        initialise(self.model, stream(context.seed, "smallnet"))
        self.model.to(device)
        self.batches = [Batches([problem.labelled], spec.batch_size, [context.seed], "labelled", device)]
        self._augment = Augmentation(self.pool.image, spec.warp or 0, spec.input_noise or 0, device)
        self._y = torch.tensor(problem.y, dtype=torch.int64, device=device)

    def figures(self, rows: Sequence[Tensor], noise: Noise, done: Tensor) -> dict[str, Tensor]:
        x = self._augment(self.pool[rows[0]], noise)[0]
        return {"loss": cross_entropy(self.model(x, noise), self._y[rows[0][0]])[None]}


def fit_smallnet(problem: Problem, spec: NeuralSpec, context: Context) -> Weights:
    objective = _Objective(problem, spec, context)
    fit(objective, spec, context)
    return saved(objective.model, objective.pool)


def predict_smallnet(weights: Weights, spec: NeuralSpec, x: Array, device: torch.device) -> Floats:
    network = SmallNet(x.shape[1:], classes_of(weights, "head"), spec)
    return softmax(outputs(network, SmallNet.forward, weights, x, device), axis=1)
