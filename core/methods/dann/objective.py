"""DANN's network and loss: source cross-entropy + domain loss through the reversal layer + target pseudo-labels."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, softplus

from core.arrays import Array, Floats, Ints
from core.context import Context
from core.methods.dann import DannSpec
from core.seeds import stream
from core.training.augment import Augmentation, Restyle, dropout
from core.training.networks import dense, extractor, initialise, shaped
from core.training.noise import Noise
from core.training.pseudo_labels import PseudoLabels, pseudo_label_loss
from core.training.rows import Batches, DeviceRows

# Pseudo-labels fade in between these shares of training: earlier ones would mostly be wrong.
_TEACH_FROM, _TEACH_FULLY = 0.2, 0.4
# Clutter prepares the source for the target's backgrounds. The target has its own, so it gets less.
_TARGET_CLUTTER = 0.3
_SHARPENING = 2


class DannObjective:
    """For one run, on labelled rows `x` and unlabelled `target`. With no target it trains on the source alone.

    `taught` holds logits for the target's rows. Without them, the network's own guesses teach it.
    """

    def __init__(
        self,
        x: Array,
        y: Ints,
        classes: int,
        target: Array | None,
        taught: Floats | None,
        spec: DannSpec,
        context: Context,
    ) -> None:
        assert spec.invert != "auto"
        device, self._spec, self._sources = context.device, spec, len(x)
        self.pool = DeviceRows(x if target is None else np.concatenate([x, target]), device)
        self.network = DannNetwork(x.shape[1:], classes, spec, context.seed)
        self._pseudo_labels = PseudoLabels(y, classes)
        self._taught = None if taught is None else torch.tensor(taught, device=device)
        self.model = nn.ModuleList([self.network, self._pseudo_labels]).to(device)
        domains = {"source": np.arange(len(x)), "target": np.arange(len(x), len(self.pool))}
        self.batches = [
            Batches([rows], spec.batch_size, [context.seed], name, device)
            for name, rows in domains.items()
            if len(rows)
        ]
        self._y = torch.tensor(y, dtype=torch.int64, device=device)
        self._augmentations = [self._augmentation(share * spec.clutter) for share in (1, _TARGET_CLUTTER)]

    def _augmentation(self, clutter: float) -> Augmentation:
        spec, image, device = self._spec, self.pool.image, self.pool.device
        restyle = Restyle(image, bool(spec.invert), spec.tint, clutter, device) if image else None
        return Augmentation(image, spec.warp, spec.input_noise, device, spec.zoom, restyle)

    def losses(self, rows: Sequence[Tensor], noise: Noise, done: Tensor) -> dict[str, Tensor]:
        spec, network, sources = self._spec, self.network, rows[0].shape[1]
        clean = [self.pool[batch] for batch in rows]
        augmented = [augment(x, noise)[0] for augment, x in zip(self._augmentations, clean, strict=False)]
        features = network.features(torch.cat(augmented))
        logits = network.label_head(dropout(features[None], spec.dropout, noise)[0]).float()
        losses = {"loss": cross_entropy(logits[:sources], self._y[rows[0][0]])}
        if len(rows) > 1:
            domain = network.domain_head(reverse_gradient(features, spec.adversarial * ramp(done))).float()
            # Binary cross-entropy, with each domain counting half however few rows it has.
            domain_loss = (softplus(domain[:sources]).mean() + softplus(-domain[sources:]).mean()) / 2
            losses = {"loss": losses["loss"] + domain_loss, "label_loss": losses["loss"], "domain_loss": domain_loss}
        if len(rows) > 1 and spec.consistency:
            taught, losses["confident_share"] = self._target_loss(rows[1][0], clean[1][0], logits[sources:])
            fade = ((done - _TEACH_FROM) / (_TEACH_FULLY - _TEACH_FROM)).clamp(0, 1)
            losses["loss"] = losses["loss"] + spec.consistency * fade * taught
        return {name: loss[None] for name, loss in losses.items()}

    def _target_loss(self, rows: Tensor, clean: Tensor, student: Tensor) -> tuple[Tensor, Tensor]:
        if self._taught is not None:
            return pseudo_label_loss(_SHARPENING * self._taught[rows - self._sources], student, threshold=0, soft=True)
        with torch.no_grad():
            teacher = self.network(clean)
        # Only a network on pixels is prone to lose a class. Elsewhere the source's shares would do more harm than good.
        return self._pseudo_labels(teacher, student) if self.pool.image else pseudo_label_loss(teacher, student)


class _Reversal(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, strength: Tensor) -> Tensor:
        context.save_for_backward(strength)
        return x.view_as(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (strength,) = context.saved_tensors
        return -strength * gradient, None


def reverse_gradient(x: Tensor, strength: Tensor) -> Tensor:
    """`x` itself, whose gradient is multiplied by minus the scalar `strength`, lambda, on its way back."""
    return _Reversal.apply(x, strength)


def ramp(done: Tensor) -> Tensor:
    """From 0 to nearly 1 over training, so that the domain head learns before it is heeded."""
    return 2 / (1 + torch.exp(-10 * done)) - 1


def _paper_convolutions(height: int, width: int, channels: int) -> nn.Sequential:
    padding = 0 if min(height, width) >= 16 else 2  # Without it, nothing is left of a smaller image.
    layers = [
        layer
        for shape in pairwise((channels, 32, 48))
        for layer in (nn.Conv2d(*shape, 5, padding=padding), nn.MaxPool2d(2, ceil_mode=True), nn.ReLU())
    ]
    return nn.Sequential(*layers, nn.Flatten())


class DannNetwork(nn.Module):
    """For rows of `shape`: convolutional for images (H, W, C), else with one hidden layer. It has no batch norm."""

    def __init__(self, shape: tuple[int, ...], classes: int, spec: DannSpec, seed: int = 0) -> None:
        super().__init__()
        self._shape, self._equalize = shape, spec.equalize
        paper = spec.recipe == "paper"
        self.extractor = _paper_convolutions(*shape) if paper and len(shape) == 3 else extractor(shape)
        width = self.features(torch.zeros(1, *shape).flatten(1)).shape[1]
        self.label_head = dense(width, 100, 100, classes) if paper else dense(width, 128, classes)
        self.domain_head = dense(width, 100 if paper else 128, 1)
        initialise(self, stream(seed, "dann"))

    def features(self, x: Tensor) -> Tensor:
        """[B, width] from flattened rows [B, size]."""
        return self.extractor(shaped(x, self._shape, self._equalize))

    def forward(self, x: Tensor) -> Tensor:
        """Class logits, float32 [B, classes]."""
        return self.label_head(self.features(x)).float()
