"""Random changes to inputs that leave their class alone."""

from math import pi

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from core.training.noise import Noise

# The largest displacement from each kind of term at strength 1, in half-widths of the image.
_SHIFT, _LINEAR, _BEND = 0.05, 0.1, 0.035


class Warp:
    """Smooth random warps of images (H, W, C): a shift, a linear map and a few slow waves."""

    def __init__(self, image: tuple[int, ...], strength: float, device: torch.device) -> None:
        self._image = image
        y, x = torch.meshgrid(*((torch.arange(side) * 2 + 1) / side - 1 for side in image[:2]), indexing="ij")
        waves = [wave(pi * along) for along in (x, y, x + y, x - y) for wave in (torch.sin, torch.cos)]
        terms = [torch.full_like(x, _SHIFT), _LINEAR * x, _LINEAR * y, *(_BEND * wave for wave in waves)]
        # A sampling grid is linear in the random coefficients, so one product makes a whole batch of them.
        self._fields = torch.kron(strength * torch.stack(terms).flatten(1), torch.eye(2)).to(device)
        self._identity = torch.stack([x, y], dim=-1).flatten().to(device)

    def __call__(self, x: Tensor, noise: Noise) -> Tensor:
        """Warp each of the flattened images [P, B, H * W * C] in its own way."""
        coefficients = noise.symmetric(x.shape[1], len(self._fields)).flatten(0, 1)
        with torch.autocast(x.device.type, enabled=False):  # bfloat16 cannot place a point within a pixel
            grid = torch.addmm(self._identity, coefficients, self._fields).view(-1, *self._image[:2], 2)
        images = x.reshape(-1, *self._image).permute(0, 3, 1, 2)
        warped = grid_sample(images, grid, padding_mode="border", align_corners=False)
        return warped.permute(0, 2, 3, 1).reshape(x.shape)


class Augmentation:
    """Warps (images only), then Gaussian noise, on inputs [P, B, D]. A strength of 0 switches either off."""

    def __init__(self, image: tuple[int, ...] | None, warp: float, input_noise: float, device: torch.device) -> None:
        self._warp = Warp(image, warp, device) if image and warp else None
        self._input_noise = input_noise

    def __call__(self, x: Tensor, noise: Noise) -> Tensor:
        if self._warp:
            x = self._warp(x, noise)
        return x.add(noise.normal(*x.shape[1:]), alpha=self._input_noise) if self._input_noise else x
