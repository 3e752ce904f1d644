"""DANN's network: a feature extractor that feeds a label head and a domain head."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from core.methods.networks import dense, extractor, initialise, shaped
from core.seeds import stream
from core.specs.methods.dann import DannSpec


def _paper_convolutions(height: int, width: int, channels: int) -> nn.Sequential:
    padding = 0 if min(height, width) >= 16 else 2  # Without it, nothing is left of a smaller image.
    layers = [
        layer
        for shape in pairwise((channels, 32, 48))
        for layer in (nn.Conv2d(*shape, 5, padding=padding), nn.MaxPool2d(2, ceil_mode=True), nn.ReLU())
    ]
    return nn.Sequential(*layers, nn.Flatten())


class Network(nn.Module):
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
