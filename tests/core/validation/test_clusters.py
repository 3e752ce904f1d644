import numpy as np
import pytest

from core.context import Context
from core.data.dataset import Dataset
from core.data.folder import Folder
from core.features.cache import CachedDataset
from core.specs.split import ClusterSpec
from core.validation.clusters import ClusterSearch, elbow
from tests.samples import blobs


def search(dataset, cache=None, **fields):
    spec = ClusterSpec(**fields).resolved(dataset.inputs.layout)
    return ClusterSearch(CachedDataset.over(dataset, cache), spec, Context())


def planted(kinds):
    """Two classes, each of `kinds` tight clusters. Also each row's kind."""
    random, kind = np.random.default_rng(0), np.arange(600) % (2 * kinds)
    x = random.normal(size=(2 * kinds, 40))[kind] + 0.05 * random.normal(size=(600, 40))
    return Dataset.from_arrays(x, kind // kinds), kind


@pytest.mark.parametrize("kinds", [2, 4, 6])
def test_auto_finds_planted_clusters_and_says_what_it_chose(kinds):
    dataset, kind = planted(kinds)
    found = search(dataset, dimensions="auto", per_class="auto")
    # The centres span 2 * kinds - 1 dimensions, and the elbow is the first one of noise.
    assert (found.dimensions, found.per_class) == (2 * kinds, kinds)
    assert len(set(zip(found.clusters.of_row, kind, strict=True))) == len(found.clusters.sizes) == 2 * kinds
    assert f"per_class is {kinds}." in found.context.monitor.notes[0]


def test_the_curves_mark_both_the_number_in_use_and_the_elbow():
    found = search(planted(4)[0], per_class=25)
    assert (found.kmeans.chosen, found.kmeans.elbow, len(found.kmeans.values)) == (25, 4, 25)
    assert (found.pca.chosen, found.pca.elbow, sum(found.pca.values)) == (10, 8, pytest.approx(1, abs=1e-4))
    assert found.kmeans.values == sorted(found.kmeans.values, reverse=True)


def test_a_straight_curve_has_no_elbow_so_nothing_is_cut():
    assert [elbow(np.array(curve)) for curve in ([1.0], [0.6, 0.4], [0.26, 0.25, 0.25, 0.24])] == [1, 2, 4]


@pytest.mark.parametrize("rows", [4, 60])
def test_auto_copes_with_constant_rows(rows):
    dataset = Dataset.from_arrays(np.ones((rows, 3)), np.arange(rows) % 2)
    assert search(dataset, dimensions="auto", per_class="auto").clusters.sizes.tolist() == [rows // 2] * 2


def test_clusters_cached_by_an_earlier_version_keep_their_numbers(tmp_path):
    dataset, cache = blobs(), Folder(tmp_path)
    earlier = 2 * dataset.labels.y + np.arange(120) % 2
    cache.save_array(f"clusters-{dataset.labels.digest()}-columns-10-7", earlier)
    assert search(dataset, cache).clusters.of_row.tolist() == earlier.tolist()
