import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from core.features.graph import Graph
from core.features.neighbours import NeighbourIndex


def index_of(points):
    return NeighbourIndex.build(points.astype(np.float32), np.random.default_rng(0))


def graph_of(points, k):
    index = index_of(points)
    return Graph.of(index.search(index.points, k + 1))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(arrays(np.int16, st.tuples(st.integers(1, 30), st.integers(1, 4)), elements=st.integers(-500, 500)))
def test_a_small_search_is_exact_and_marks_missing_neighbours(points):
    index = index_of(points)
    near, present = index.search(index.points, 5), min(5, len(points))
    squared = cdist(points, points, "sqeuclidean")
    np.testing.assert_array_equal(near.squared[:, :present], np.sort(squared)[:, :present])
    np.testing.assert_array_equal(near.squared[:, :present], np.take_along_axis(squared, near.rows, 1)[:, :present])
    assert np.isinf(near.squared[:, present:]).all()


def test_a_large_search_finds_nearly_all_neighbours_whatever_the_batch():
    index = index_of(np.random.default_rng(0).normal(0, 200, (8000, 5)).round())
    queries = index.points[:300]
    found = index.search(queries, 10).rows
    exact = KDTree(index.points).query(queries, 10)[1]
    assert len(index.centres) > 50
    assert np.mean([np.isin(row, truth) for row, truth in zip(found, exact, strict=True)]) > 0.97
    np.testing.assert_array_equal(index.search(queries[7:8], 10).rows, found[7:8])


def test_spreading_solves_the_linear_system():
    graph = graph_of(np.random.default_rng(0).normal(0, 200, (200, 3)).round(), 6)
    seeds = np.eye(200, 3, dtype=np.float32)
    exact = np.linalg.solve(np.eye(200) - 0.99 * graph.adjacency.to_dense().numpy(), seeds)
    error = graph.spread(seeds, 0.99, lambda _: None) - exact
    assert np.linalg.norm(error) < 0.06 * np.linalg.norm(exact)


def test_labels_travel_to_the_middle_of_a_long_chain():
    seeds = np.zeros((300, 2), np.float32)
    seeds[0, 0] = seeds[-1, 1] = 1
    mass = graph_of(np.arange(300)[:, None] * 5, 2).spread(seeds, 0.99, lambda _: None)
    np.testing.assert_array_equal(mass.argmax(1), np.arange(300) >= 150)
