import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

from core.context import Context
from core.monitor import Monitor, Stopped
from core.selection.network import centroid, grow, vcnn

NETWORKS = [centroid, vcnn]
# Few distinct values, so that copies, ties and constant columns are the rule.
GRIDS = arrays(np.float32, st.tuples(st.integers(1, 40), st.integers(1, 3)), elements=st.integers(-3, 3))


@settings(derandomize=True, deadline=None)
@given(GRIDS, st.integers(1, 45), st.sampled_from(NETWORKS))
def test_every_centre_is_the_mean_of_the_rows_nearest_to_it(points, count, network):
    fitted = network(points, count, Context())
    assert len(fitted.centres) == min(count, len(np.unique(points, axis=0)))
    means = [points[fitted.owners == k].mean(0, dtype=float) for k in range(len(fitted.centres))]
    np.testing.assert_allclose(fitted.centres, means, atol=1e-9)
    squared = cdist(points, fitted.centres, "sqeuclidean")
    np.testing.assert_allclose(squared[np.arange(len(points)), fitted.owners], squared.min(1), atol=1e-7)
    assert fitted.error == pytest.approx(squared.min(1).mean(), abs=1e-7)


@pytest.mark.parametrize("network", NETWORKS)
def test_the_network_quantises_about_as_well_as_k_means(network):
    points = load_digits().data[:600]
    reference = KMeans(20, n_init=3, random_state=0).fit(points).inertia_ / len(points)
    assert network(points, 20, Context()).error < 1.03 * reference


def test_every_change_of_owner_counts_as_a_loser_update():
    points = np.array([[0.0], [0], [0], [0], [5], [20]])
    # The first cut, at the mean, hands over 5 and 20; then 5 goes back.
    fitted = grow(points, 2, lambda moved, epsilon: np.abs(epsilon), Context())
    assert fitted.loser_updates == 3
    assert fitted.centres.ravel() == pytest.approx([1, 20])


def test_vcnn_cuts_across_the_line_that_the_centre_took():
    # The right-hand square has the larger error, and its centre got there by moving right.
    square = np.array([[-1.0, -1], [-1, 1], [1, -1], [1, 1]])
    points = np.vstack([np.tile([-20.0, 0], (4, 1)), 4 * square + [20, 0]])

    def cuts(network):
        fits = [network(points, 3, Context(seed)) for seed in range(12)]
        return {tuple(np.sort(fit.centres[:, 0]).round()) for fit in fits}

    assert cuts(vcnn) == {(-20, 16, 24)}
    assert len(cuts(centroid)) > 1


def test_growing_a_network_can_be_cancelled():
    class Cancelled(Monitor):
        def progress(self, fraction):
            raise Stopped

    with pytest.raises(Stopped):
        vcnn(load_digits().data, 50, Context(monitor=Cancelled()))
