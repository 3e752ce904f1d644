"""Whether two sets of images differ in showing light things on a dark ground."""

import numpy as np

from core.arrays import Bytes

_SAMPLE = 2000
_CLEAR_DIFFERENCE = 0.25


def polarities_differ(source: Bytes, target: Bytes) -> bool:
    return abs(_light_on_dark(source) - _light_on_dark(target)) > _CLEAR_DIFFERENCE


def _light_on_dark(images: Bytes) -> float:
    """The share of images [N, H, W, C] that are lighter as a whole than along their border."""
    grey = images[:: -(-len(images) // _SAMPLE)].mean(3)
    border = np.concatenate([grey[:, 0], grey[:, -1], grey[:, :, 0], grey[:, :, -1]], axis=1)
    return float(np.mean(grey.mean((1, 2)) > border.mean(1)))
