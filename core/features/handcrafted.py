"""Image features that need no weights: histograms of gradients, and Han et al.'s colour, texture and DCT."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from core.specs.features import Extractor

_HUES, _SATURATIONS, _VALUES = 180, 10, 10
_LUMA = (299, 587, 114)
# Clockwise from the top left, as offsets into an image padded by one pixel.
_NEIGHBOURS = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))
_BLOCK = 8
_COEFFICIENTS = 32
_BINS = 12
_CELLS = 7


def handcrafted(images: Tensor) -> Tensor:
    """uint8 [N, H, W, C] to float32 [N, 323]: HSV (180 + 10 + 10), uniform LBP (59), DCT (32 + 32).

    The parts are rooted and scaled to vary about equally between photos, so that none drowns the others in
    a Euclidean distance.
    """
    rgb = images.expand(-1, -1, -1, 3).int()
    # Whole numbers, so that equal pixels compare as equal on any device.
    grey = (rgb * rgb.new_tensor(_LUMA)).sum(-1).float()
    return torch.cat([_colour(rgb), 2 * _texture(grey), _frequency(grey / (255 * sum(_LUMA)))], 1)


def _histogram(bins: Tensor, count: int) -> Tensor:
    """[N, H, W] bin numbers to [N, count] square roots of shares."""
    bins = bins.flatten(1).long()
    counts = bins.new_zeros(len(bins), count).scatter_add_(1, bins, torch.ones_like(bins))
    return (counts / bins.shape[1]).sqrt()


def _colour(rgb: Tensor) -> Tensor:
    red, green, blue = rgb.unbind(-1)
    value = rgb.amax(-1)
    chroma = value - rgb.amin(-1)
    # The hue in sixths of a turn, times the chroma.
    turn = torch.where(
        value == red,
        green - blue,
        torch.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma),
    )
    hue = turn * (_HUES // 6) // chroma.clamp(min=1) % _HUES
    saturation = (chroma * _SATURATIONS // value.clamp(min=1)).clamp(max=_SATURATIONS - 1)
    histograms = [
        _histogram(hue, _HUES),
        _histogram(saturation, _SATURATIONS),
        _histogram(value * _VALUES // 256, _VALUES),
    ]
    return torch.cat(histograms, 1) / len(histograms) ** 0.5


def _texture(grey: Tensor) -> Tensor:
    """A bin for each of the 58 patterns with at most two changes around the circle, and one for the rest."""
    height, width = grey.shape[1:]
    padded = F.pad(grey, (1, 1, 1, 1), mode="replicate")
    pattern = torch.zeros_like(grey, dtype=torch.uint8)
    for bit, (down, across) in enumerate(_NEIGHBOURS):
        pattern |= (padded[:, down : down + height, across : across + width] >= grey).byte() << bit
    uniform = [code for code in range(256) if (code ^ (code >> 1 | code << 7) & 255).bit_count() <= 2]
    bins = torch.full((256,), len(uniform))
    bins[uniform] = torch.arange(len(uniform))
    return _histogram(bins.to(grey.device)[pattern.long()], len(uniform) + 1)


def _frequency(grey: Tensor) -> Tensor:
    """The mean and the variance, over 8x8 blocks, of the first DCT coefficients in zig-zag order."""
    height, width = grey.shape[1:]
    padded = F.pad(grey - 0.5, (0, -width % _BLOCK, 0, -height % _BLOCK), mode="replicate")
    blocks = F.unfold(padded[:, None], _BLOCK, stride=_BLOCK)
    variance, mean = torch.var_mean(_zigzag_basis().to(grey) @ blocks, dim=2, correction=0)
    # Amplitudes fall steeply with frequency; one more root than for the histograms evens them out.
    return torch.cat([mean.sign() * mean.abs().sqrt(), variance**0.25], 1) / 2


def _zigzag_basis() -> Tensor:
    """[coefficients, 64] rows of the orthonormal two-dimensional DCT-II."""
    steps = torch.arange(_BLOCK, dtype=torch.float64)
    cosines = F.normalize(torch.cos(torch.pi / _BLOCK * steps[:, None] * (steps + 0.5)))
    pairs = [(down, across) for down in range(_BLOCK) for across in range(_BLOCK)]
    pairs.sort(key=lambda pair: (sum(pair), pair[0] if sum(pair) % 2 else pair[1]))
    return torch.stack([torch.outer(cosines[d], cosines[a]).flatten() for d, a in pairs[:_COEFFICIENTS]])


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


def load_hog(extractor: Extractor, device: torch.device) -> Callable[[Tensor], Tensor]:
    return hog


def load_handcrafted(extractor: Extractor, device: torch.device) -> Callable[[Tensor], Tensor]:
    return handcrafted
