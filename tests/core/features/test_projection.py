import numpy as np
import pytest
from sklearn.decomposition import PCA

from core.features.projection import Projection


def decaying(rows, width):
    """Twenty directions of falling variance, far from the origin."""
    rng = np.random.default_rng(0)
    return ((rng.normal(size=(rows, 20)) * 0.8 ** np.arange(20)) @ rng.normal(size=(20, width)) + 50).astype("f")


@pytest.mark.parametrize("shape", [(3000, 600), (12, 40), (300, 1500), (12, 1500)])
def test_projections_are_the_principal_components_up_to_sign(shape):
    x = decaying(*shape)
    projected = Projection.fit(x, 5)(x)
    expected = PCA(5, svd_solver="full").fit_transform(x.astype(float))
    assert projected.dtype == np.float32
    np.testing.assert_allclose(np.abs(projected), np.abs(expected), atol=0.01)


def test_signs_do_not_depend_on_the_order_of_the_rows():
    x = decaying(200, 30)
    np.testing.assert_allclose(Projection.fit(x, 5).components, Projection.fit(x[::-1], 5).components, atol=1e-4)


@pytest.mark.parametrize(("shape", "kept"), [((100, 3), 3), ((4, 30), 3), ((4, 1500), 3), ((100, 40), 20)])
def test_no_more_dimensions_are_kept_than_the_rows_span(shape, kept):
    x = decaying(*shape)
    assert Projection.fit(x, 50)(x).shape == (len(x), kept)


@pytest.mark.parametrize("shape", [(1, 4), (9, 4), (9, 1500)])
def test_constant_rows_project_to_one_column_of_zeros(shape):
    projection = Projection.fit(np.full(shape, 0.1, np.float32), 5)
    assert projection(np.ones((2, shape[1]), np.float32)).tolist() == [[0], [0]]


def test_an_image_projects_the_same_alone_as_in_a_batch():
    images = np.random.default_rng(0).integers(0, 256, (50, 8, 8, 3), np.uint8)
    projection = Projection.fit(images, 10)
    assert np.array_equal(projection(images)[7:8], projection(images[7:8]))
    assert projection(images[:0]).shape == (0, 10)
