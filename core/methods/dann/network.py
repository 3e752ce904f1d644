"""DANN's network: a feature extractor that feeds a label head and a domain head."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from core.seeds import stream
from core.specs.methods.dann import DannSpec

_LEAST_VARIANCE = 1e-4


def _dense(*sizes: int) -> nn.Sequential:
    """Linear layers with ReLU between them."""
    layers = [layer for shape in pairwise(sizes) for layer in (nn.Linear(*shape), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers[:-1])


def _paper_convolutions(height: int, width: int, channels: int) -> list[nn.Module]:
    padding = 0 if min(height, width) >= 16 else 2  # Without it, nothing is left of a smaller image.
    return [
        layer
        for shape in pairwise((channels, 32, 48))
        for layer in (nn.Conv2d(*shape, 5, padding=padding), nn.MaxPool2d(2, ceil_mode=True), nn.ReLU())
    ]


def _tuned_convolutions(height: int, width: int, channels: int) -> list[nn.Module]:
    """Strides in place of pooling, which is slow on a CPU."""
    convolutions = (
        nn.Conv2d(channels, 32, 5, stride=2 if min(height, width) > 16 else 1, padding=2),
        nn.Conv2d(32, 64, 3, stride=2, padding=1),
        nn.Conv2d(64, 64, 3, padding=1),
        nn.Conv2d(64, 64, 3, stride=2, padding=1),
    )
    return [layer for convolution in convolutions for layer in (convolution, nn.ReLU(inplace=True))]


class Network(nn.Module):
    """For rows of `shape`: convolutional for images (H, W, C), else with one hidden layer. It has no batch norm."""

    def __init__(self, shape: tuple[int, ...], classes: int, spec: DannSpec, seed: int = 0) -> None:
        super().__init__()
        self._shape, self._equalize = shape, spec.equalize
        paper = spec.recipe == "paper"
        if len(shape) == 3:
            convolutions = _paper_convolutions if paper else _tuned_convolutions
            self.extractor = nn.Sequential(*convolutions(*shape), nn.Flatten())
        else:
            self.extractor = nn.Sequential(nn.Linear(shape[0], 256), nn.ReLU())
        width = self.features(torch.zeros(1, *shape).flatten(1)).shape[1]
        self.label_head = _dense(width, 100, 100, classes) if paper else _dense(width, 128, classes)
        self.domain_head = _dense(width, 100 if paper else 128, 1)

        generator = torch.Generator().manual_seed(int(stream(seed, "dann").integers(2**63)))
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                draw = nn.init.kaiming_normal_ if isinstance(layer, nn.Conv2d) else nn.init.xavier_normal_
                draw(layer.weight, generator=generator)
                nn.init.zeros_(layer.get_parameter("bias"))

    def features(self, x: Tensor) -> Tensor:
        """[B, width] from flattened rows [B, size]."""
        if len(self._shape) == 1:
            return self.extractor(x)
        images = (x - 0.5).view(-1, *self._shape)
        if self._equalize:
            images = images - self._equalize * images.mean((1, 2, 3), keepdim=True)
            power = images.square().mean((1, 2, 3), keepdim=True)
            images = images * (power + _LEAST_VARIANCE) ** (-self._equalize / 2)
        return self.extractor(images.permute(0, 3, 1, 2))

    def forward(self, x: Tensor) -> Tensor:
        """Class logits, float32 [B, classes]."""
        return self.label_head(self.features(x)).float()
