"""Random changes to inputs that leave their class alone."""

from math import pi

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

from core.training.noise import Noise

# The largest displacement from each kind of term at strength 1, in half-widths of the image.
_SHIFT, _LINEAR, _BEND = 0.05, 0.1, 0.035


class Warp:
    """Smooth random warps of images (H, W, C): a shift, a linear map, a few slow waves, and perhaps a zoom."""

    def __init__(self, image: tuple[int, ...], strength: float, device: torch.device, zoom: float = 0) -> None:
        self._image = image
        y, x = torch.meshgrid(*((torch.arange(side) * 2 + 1) / side - 1 for side in image[:2]), indexing="ij")
        waves = [wave(pi * along) for along in (x, y, x + y, x - y) for wave in (torch.sin, torch.cos)]
        terms = [torch.full_like(x, _SHIFT), _LINEAR * x, _LINEAR * y, *(_BEND * wave for wave in waves)]
        # A sampling grid is linear in the random coefficients, so one product makes a whole batch of them.
        self._fields = torch.kron(strength * torch.stack(terms).flatten(1), torch.eye(2)).to(device)
        self._identity = torch.stack([x, y], dim=-1).flatten().to(device)
        if zoom:
            self._fields = torch.cat([self._fields, zoom * self._identity[None]])

    def __call__(self, x: Tensor, noise: Noise) -> Tensor:
        """Warp each of the flattened images [P, B, H * W * C] in its own way."""
        coefficients = noise.symmetric(x.shape[1], len(self._fields)).flatten(0, 1)
        with torch.autocast(x.device.type, enabled=False):  # bfloat16 cannot place a point within a pixel
            grid = torch.addmm(self._identity, coefficients, self._fields).view(-1, *self._image[:2], 2)
        images = x.reshape(-1, *self._image).permute(0, 3, 1, 2)
        warped = grid_sample(images, grid, padding_mode="border", align_corners=False)
        return warped.permute(0, 2, 3, 1).reshape(x.shape)


class Restyle:
    """Changes the look of images (H, W, C) and keeps their shapes, by scaling their contrast about mid-grey.

    The gain may be negative (`invert`), differ by channel (`tint`) and vary over the image (`clutter`). A quarter of
    each batch stays as it is, so that a network also learns from the real look.
    """

    def __init__(self, image: tuple[int, ...], invert: bool, tint: float, clutter: float, device: torch.device) -> None:
        self._channels, self._invert, self._tint, self._clutter = image[2], invert, tint, clutter
        # Smooth fields are linear in the random values at the points of a grid with this many to a side.
        self._edges, self._blotches, self._grain = (
            interpolate(torch.eye(side**2).view(-1, 1, side, side), image[:2], mode="bilinear").flatten(1).to(device)
            for side in (4, 6, 14)
        )

    def __call__(self, x: Tensor, noise: Noise) -> Tensor:
        """Restyle each of the flattened images [P, B, H * W * C], whose pixels run from 0 to 1."""
        if not (self._invert or self._tint or self._clutter):
            return x
        plain, x = x.tensor_split([x.shape[1] // 4], dim=1)
        rows = x.shape[1]
        gain = 1 - self._tint * noise.uniform(rows, self._channels)
        if self._invert:
            gain = gain * noise.symmetric(rows, 1).sign()
        gain = gain.repeat(1, 1, x.shape[2] // self._channels)
        if self._clutter:
            gain = gain + self._background(rows, noise) * (self._clutter * noise.uniform(rows, 1))
        return torch.cat([plain, (x - 0.5) * gain + 0.5], dim=1)

    def _background(self, rows: int, noise: Noise) -> Tensor:
        """[P, B, H * W * C]: coloured blotches, plus sharp edges and fine grain that are mostly grey."""

        def fields(basis: Tensor, count: int = 1) -> Tensor:
            return noise.normal(rows, count, len(basis)) @ basis

        patterns = torch.cat([(6 * fields(self._edges)).tanh(), 0.7 * fields(self._grain)], dim=2)
        colours = noise.normal(rows, 2, 1) + 0.4 * noise.normal(rows, 2, self._channels)
        return (fields(self._blotches, self._channels).mT + patterns.mT @ colours).flatten(2)


class Augmentation:
    """Warps and restyling (images only), then Gaussian noise, on inputs [P, B, D]. A strength of 0 is off."""

    def __init__(
        self,
        image: tuple[int, ...] | None,
        warp: float,
        input_noise: float,
        device: torch.device,
        zoom: float = 0,
        restyle: Restyle | None = None,
    ) -> None:
        self._warp = Warp(image, warp, device, zoom) if image and (warp or zoom) else None
        self._restyle, self._input_noise = restyle, input_noise

    def __call__(self, x: Tensor, noise: Noise) -> Tensor:
        if self._warp:
            x = self._warp(x, noise)
        if self._restyle:
            x = self._restyle(x, noise)
        return x.add(noise.normal(*x.shape[1:]), alpha=self._input_noise) if self._input_noise else x


def dropout(hidden: Tensor, share: float, noise: Noise) -> Tensor:
    """Units [P, B, D] with a random `share` of them silenced, and the others scaled up to make up for it."""
    return hidden * noise.uniform(*hidden.shape[1:]).gt_(share).div_(1 - share).to(hidden.dtype) if share else hidden
