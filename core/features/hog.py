"""Histograms of oriented gradients, a batch at a time."""

import torch
import torch.nn.functional as F
from torch import Tensor

_BINS = 12
_CELLS = 7


def hog(images: Tensor) -> Tensor:
    """uint8 [N, H, W, C] to float32 [N, 7 * 7 * 12]: signed directions, pooled softly, then rooted."""
    grey = images.float().mean(-1)[:, None] / 255
    padded = F.pad(grey, (1, 1, 1, 1), mode="replicate")
    across = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    down = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    # Through float64: in float32 the last bit would show where each thread's share of the pixels ends.
    strength, angle = (polar(down.double(), across.double()).float() for polar in (torch.hypot, torch.atan2))

    # Each pixel votes for the two directions on either side of its own.
    direction = angle * (_BINS / (2 * torch.pi))
    lower = direction.floor()
    upper_share = direction - lower
    votes = grey.new_zeros(len(grey), _BINS, *grey.shape[2:])
    # A remainder would do for turning the negative bins round, and takes several times as long.
    for bins, share in (lower, 1 - upper_share), (lower + 1, upper_share):
        votes.scatter_(1, bins.add(bins < 0, alpha=_BINS).long(), strength * share)

    height, width = grey.shape[2:]
    cells = (_pooling(height, grey).T @ (votes @ _pooling(width, grey))).flatten(1)
    return F.normalize(cells, p=1).sqrt()


def _pooling(pixels: int, like: Tensor) -> Tensor:
    """[pixels, cells] triangular weights, so that a small shift changes the histograms little."""
    position = (torch.arange(pixels) + 0.5) * _CELLS / pixels
    return (1 - (position[:, None] - (torch.arange(_CELLS) + 0.5)).abs()).clamp(min=0).to(like)
