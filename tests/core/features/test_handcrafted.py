import colorsys

import numpy as np
import pytest
import torch
from scipy.fft import dctn

from core.context import Context
from core.data.inputs import Pixels
from core.features.encoder import features_of
from core.features.handcrafted import handcrafted
from tests.samples import unlabelled


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def features(image):
    return handcrafted(torch.from_numpy(image[None]))[0].numpy()


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 13, 3), (28, 28, 1), (80, 70, 3)])
def test_any_image_gives_323_finite_values(shape):
    x = features_of("handcrafted", unlabelled(Pixels(noise(3, *shape))), np.arange(3), Context())
    assert x.shape == (3, 323)
    assert x.dtype == np.float32
    assert np.isfinite(x).all()


def test_handcrafted_values_do_not_depend_on_the_batch():
    images = noise(4, 16, 16, 3)
    np.testing.assert_allclose(handcrafted(torch.from_numpy(images))[2], features(images[2]), atol=1e-5)


def test_colour_histograms_match_colorsys():
    image = noise(16, 16, 3)
    hsv = np.array([colorsys.rgb_to_hsv(*pixel) for pixel in image.reshape(-1, 3) / 255])
    bins = [hsv[:, 0] * 180, np.minimum(hsv[:, 1] * 10, 9), hsv[:, 2] * 255 * 10 / 256]
    counts = [np.bincount((b + 1e-9).astype(int), minlength=n) for b, n in zip(bins, (180, 10, 10), strict=True)]
    np.testing.assert_allclose(features(image)[:200] ** 2 * 3 * 256, np.concatenate(counts), atol=1e-3)


def test_local_binary_patterns_match_a_count_pixel_by_pixel():
    image = noise(12, 12, 1)
    padded = np.pad(image[..., 0], 1, mode="edge")
    counts = {}
    for window in np.lib.stride_tricks.sliding_window_view(padded, (3, 3)).reshape(-1, 9):
        ring = window[[0, 1, 2, 5, 8, 7, 6, 3]] >= window[4]
        pattern = tuple(ring) if (ring != np.roll(ring, 1)).sum() <= 2 else "not uniform"
        counts[pattern] = counts.get(pattern, 0) + 1
    measured = np.round((features(image)[200:259] / 2) ** 2 * 144)
    assert sorted(measured[measured > 0]) == sorted(counts.values())
    assert measured[-1] == counts["not uniform"]


def test_frequency_statistics_match_scipy_in_jpeg_order():
    image = noise(16, 24, 1)
    blocks = (image / 255 - 0.5).reshape(2, 8, 3, 8).transpose(0, 2, 1, 3)
    zigzag = [0, 1, 8, 16, 9, 2, 3, 10, 17, 24, 32, 25, 18, 11, 4, 5]
    zigzag += [12, 19, 26, 33, 40, 48, 41, 34, 27, 20, 13, 6, 7, 14, 21, 28]
    coefficients = dctn(blocks, axes=(2, 3), norm="ortho").reshape(6, 64)[:, zigzag]
    mean, variance = 2 * features(image)[259:].reshape(2, 32)
    np.testing.assert_allclose(mean * np.abs(mean), coefficients.mean(0), atol=1e-5)
    np.testing.assert_allclose(variance**4, coefficients.var(0), atol=1e-5)
