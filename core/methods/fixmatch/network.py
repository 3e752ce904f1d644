"""FixMatch's classifier."""

import torch
from torch import Tensor, nn

from core.methods.networks import dense, extractor, shaped
from core.specs.methods.fixmatch import FixMatchSpec
from core.training.augment import dropout
from core.training.noise import Noise


def _convolution(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, side, stride, padding=side // 2)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


def _convolutions(height: int, width: int, channels: int) -> nn.Sequential:
    return nn.Sequential(
        *_convolution(channels, 32, side=5, stride=2 if min(height, width) > 16 else 1),
        *_convolution(32, 32),
        nn.MaxPool2d(2, ceil_mode=True),
        *_convolution(32, 64),
        *_convolution(64, 64, stride=2),
        nn.Flatten(),
    )


class Network(nn.Module):
    """For rows of `shape`: convolutional for images (H, W, C), else dense."""

    def __init__(self, shape: tuple[int, ...], classes: int, spec: FixMatchSpec) -> None:
        super().__init__()
        self._shape, self._equalize, self._dropout = shape, spec.equalize, spec.dropout or 0
        self.extractor = _convolutions(*shape) if len(shape) == 3 else extractor(shape)
        # In evaluation mode, or batch norm would learn from the blank row.
        width = self.eval()._features(torch.zeros(1, *shape).flatten(1)).shape[1]
        self.head = dense(width, 128, classes)
        self.train()

    def _features(self, x: Tensor) -> Tensor:
        return self.extractor(shaped(x, self._shape, self._equalize))

    def forward(self, x: Tensor, noise: Noise | None = None) -> Tensor:
        """Class logits, float32 [B, classes], from flattened rows [B, size]. With `noise`, under dropout."""
        features = self._features(x)
        return self.head(dropout(features[None], self._dropout, noise)[0] if noise else features).float()
