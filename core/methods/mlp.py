"""A classifier with one hidden layer: `supervised`'s model `mlp`, and M2's q(y|x)."""

from collections.abc import Sequence

from scipy.special import softmax
from torch import Tensor, nn

from core.arrays import Array, Floats, Weights, in_blocks
from core.features.scaling import Scaler
from core.seeds import stream
from core.specs.neural import NeuralSpec
from core.training.augment import Augmentation, dropout
from core.training.networks import Linear, equalized, unpack
from core.training.noise import Noise
from core.training.rows import DeviceRows

_HIDDEN = 256
_BLOCK = 4096
_LEAST_POWER, _TYPICAL_POWER = 1e-3, 0.12


class Classifier(nn.Module):
    def __init__(self, pool: DeviceRows, classes: int, spec: NeuralSpec, seeds: Sequence[int]) -> None:
        super().__init__()
        generators = [stream(seed, "classifier") for seed in seeds]
        self.hidden = Linear(pool.size, _HIDDEN, generators)
        self.output = Linear(_HIDDEN, classes, generators)
        self._augment = Augmentation(pool.image, spec.warp, spec.input_noise, pool.device)
        self._dropout, self._equalize = spec.dropout, spec.equalize
        self.perturbs = bool(spec.warp or spec.input_noise or spec.dropout)
        """Whether `noise` changes anything."""

    def forward(self, x: Tensor, noise: Noise | None = None) -> Tensor:
        """log q(y|x), float32 [P, B, classes]. With `noise`, under augmentation and dropout."""
        x = equalized(self._augment(x, noise) if noise else x, self._equalize, _LEAST_POWER, _TYPICAL_POWER)
        hidden = self.hidden(x).relu_()
        if noise:
            hidden = dropout(hidden, self._dropout, noise)
        return self.output(hidden).float().log_softmax(-1)


def cross_entropy(log_q: Tensor, y: Tensor) -> Tensor:
    """[P] means, from log-probabilities [P, B, classes] and classes [P, B]."""
    return -log_q.gather(-1, y[..., None]).mean((1, 2))


def weights_of(model: nn.Module, run: int, pool: DeviceRows) -> Weights:
    """One run of a model that has a `classifier`, in the form that `predict_mlp` takes."""
    return unpack(model, run) | pool.scaler.weights()


def predict_mlp(weights: Weights, spec: NeuralSpec, x: Array) -> Floats:
    """In float64 on the CPU, so that a row's scores depend neither on its batch nor on the device."""

    def layer(name: str, inputs: Floats) -> Floats:
        return inputs @ weights[f"classifier.{name}.weight"] + weights[f"classifier.{name}.bias"]

    def logits(block: Array) -> Floats:
        inputs = equalized(Scaler.of(weights)(block).astype(float), spec.equalize, _LEAST_POWER, _TYPICAL_POWER)
        return layer("output", layer("hidden", inputs).clip(0))

    return softmax(in_blocks(logits, x, _BLOCK), axis=1)
