import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier

from core.context import Context
from core.selection.policies import POLICIES, Pool, choose
from core.specs.labels import CENTROID_POLICIES

INFORMED = [name for name in POLICIES if name != "random"]


def pick(policy, x, budget, known=(), candidates=None, centres=None, seed=0):
    known = np.array(known, int)
    candidates = np.setdiff1d(np.arange(len(x)), known) if candidates is None else candidates
    return choose(policy, Pool(lambda: x, candidates, known), budget, centres, Context(seed))


def blobs(*sizes, width=8):
    blob = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(0).normal(size=(len(blob), width))
    return (20 * np.eye(width)[blob] + noise).astype(np.float32), blob


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.data(), st.sampled_from(list(POLICIES)), st.integers(1, 40), st.sampled_from([1, 2, 30]))
def test_a_policy_returns_exactly_the_budget_in_distinct_candidates(data, policy, rows, width):
    x = data.draw(arrays(np.float32, (rows, width), elements=st.integers(-2, 2)))
    order = np.array(data.draw(st.permutations(range(rows))))
    count = data.draw(st.integers(1, rows))
    candidates, known = order[:count], order[count : data.draw(st.integers(count, rows))]
    budget = data.draw(st.integers(1, count))
    centres = data.draw(st.none() | st.integers(1, 300)) if policy in CENTROID_POLICIES else None
    chosen = pick(policy, x, budget, known, candidates, centres)
    assert len(chosen) == len(set(chosen)) == budget
    assert set(chosen) <= set(candidates)


@pytest.mark.parametrize("width", [8, 60])
@pytest.mark.parametrize("policy", INFORMED)
def test_the_first_picks_visit_every_blob_and_the_smallest_last(policy, width):
    x, blob = blobs(60, 300, 110, 180, width=width)
    visited = blob[pick(policy, x, 12)]
    assert (set(visited[:3]), visited[3]) == ({1, 2, 3}, 0)


@pytest.mark.parametrize("labels_per_blob", [1, 90])
@pytest.mark.parametrize("policy", INFORMED)
def test_picks_go_where_there_is_no_label_yet(policy, labels_per_blob):
    x, blob = blobs(200, 200, 200, 60, 60)
    known = np.concatenate([start + np.arange(labels_per_blob) for start in (0, 200, 400)])
    assert sorted(blob[pick(policy, x, 2, known)]) == [3, 4]


@pytest.mark.parametrize("policy", INFORMED)
def test_copies_are_picked_only_when_nothing_else_is_left(policy):
    value = np.r_[np.zeros(100), np.ones(100), 2, 3, 4]
    chosen = pick(policy, value[:, None].astype(np.float32), 6, known=[0])
    assert sorted(value[chosen[:4]]) == [1, 2, 3, 4]


@pytest.mark.parametrize("policy", CENTROID_POLICIES)
def test_with_a_centre_per_class_each_cluster_gives_its_share_from_nearest_its_centre(policy):
    x, blob = blobs(50, 100, 150)
    expected = []
    for rows in (np.flatnonzero(blob == k) for k in range(3)):
        expected += list(rows[cdist(x[rows], [x[rows].mean(0)])[:, 0].argsort()[: len(rows) // 5]])
    assert sorted(pick(policy, x, 60, centres=3)) == sorted(expected)


def test_herding_adds_the_row_with_the_largest_gain_at_every_step():
    x = np.random.default_rng(0).normal(size=(120, 3)).astype(np.float32)
    kernel = np.exp(-cdist(x, x[2:], "sqeuclidean") / x[2:].var(0).sum())
    expected = [0, 1]
    for _ in range(10):
        expected.append(np.maximum(kernel - kernel[expected].max(0), 0).sum(1).argmax())
    assert pick("herding", x, 10, known=[0, 1]).tolist() == expected[2:]


@pytest.mark.parametrize("policy", INFORMED)
def test_chosen_digits_teach_more_than_random_ones(policy):
    x, y = load_digits(return_X_y=True)

    def accuracy(rows):
        return KNeighborsClassifier(1).fit(x[rows], y[rows]).score(x, y)

    by_chance = np.mean([accuracy(pick("random", x, 30, seed=seed)) for seed in range(5)])
    assert accuracy(pick(policy, x, 30)) > by_chance + 0.1


@pytest.mark.parametrize("policy", POLICIES)
def test_the_seed_alone_decides_the_picks(policy):
    x = np.random.default_rng(0).normal(size=(1500, 4)).astype(np.float32)
    first, again, other = (pick(policy, x, 10, seed=seed).tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_rows_past_the_cap_on_centres_are_spread_out_within_their_clusters():
    x = np.random.default_rng(0).uniform(size=(4000, 2)).astype(np.float32)

    def gap(policy):
        return cdist(x, x[pick(policy, x, 1200)], "sqeuclidean").min(1).mean()

    assert max(gap("kmeans"), gap("herding")) < 0.6 * gap("random")


@pytest.mark.parametrize("policy", INFORMED)
def test_no_policy_builds_a_matrix_of_all_pairs(policy):
    x = np.random.default_rng(0).normal(size=(20_000, 2)).astype(np.float32)
    tracemalloc.start()
    pick(policy, x, 4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * len(x)
