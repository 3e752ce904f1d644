"""FixMatch's classifier."""

import torch
from torch import Tensor, nn

from core.methods.networks import dense, extractor, shaped
from core.specs.methods.fixmatch import FixMatchSpec
from core.training.augment import dropout
from core.training.noise import Noise


class Network(nn.Module):
    """For rows of `shape`: convolutional for images (H, W, C), else dense."""

    def __init__(self, shape: tuple[int, ...], classes: int, spec: FixMatchSpec) -> None:
        super().__init__()
        self._shape, self._equalize, self._dropout = shape, spec.equalize, spec.dropout or 0
        self.extractor = extractor(shape)
        self.head = dense(self._features(torch.zeros(1, *shape).flatten(1)).shape[1], 128, classes)

    def _features(self, x: Tensor) -> Tensor:
        return self.extractor(shaped(x, self._shape, self._equalize))

    def forward(self, x: Tensor, noise: Noise | None = None) -> Tensor:
        """Class logits, float32 [B, classes], from flattened rows [B, size]. With `noise`, under dropout."""
        features = self._features(x)
        return self.head(dropout(features[None], self._dropout, noise)[0] if noise else features).float()
