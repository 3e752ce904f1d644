"""`supervised`'s model `smallnet`: five convolutions, two poolings and two dense layers.

Lim, Park and Lee (2021) give only those counts. The widths and the order are ours.
"""

from math import ceil

from torch import Tensor, nn

from core.specs.neural import NeuralSpec
from core.training.augment import dropout
from core.training.networks import dense, shaped
from core.training.noise import Noise

_HIDDEN = 128


class SmallNet(nn.Module):
    """For images of `shape` (H, W, C)."""

    def __init__(self, shape: tuple[int, ...], classes: int, spec: NeuralSpec) -> None:
        super().__init__()
        self._shape, self._equalize, self._dropout = shape, spec.equalize, spec.dropout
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
