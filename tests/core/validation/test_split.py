from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.context import Context
from core.errors import BadData
from core.features.cache import CachedDataset
from core.specs.split import ClusterSpec, SplitSpec
from core.validation.clusters import Clusters, ClusterSearch
from core.validation.split import make_split
from tests.samples import blobs, digits, relabelled

POLICIES = ["holdout", "kfold", "bootstrap", "coverage", "coverage_kfold"]


def clusters_of(dataset):
    spec = ClusterSpec().resolved(dataset.inputs.layout)
    return ClusterSearch(CachedDataset.over(dataset), spec, Context()).clusters


def splits(dataset, clusters, seed=0, **fields):
    spec = SplitSpec(**fields).resolved(dataset.summary().label_counts, all_labels=False)
    return [make_split(dataset, clusters, spec, seed, fold) for fold in (range(spec.folds) if spec.folds else [None])]


@pytest.fixture(scope="module")
def seventy():
    dataset = digits(1797)
    return dataset, clusters_of(dataset)


@settings(max_examples=60)
@given(policy=st.sampled_from(POLICIES), seed=st.integers(0, 999), groups=st.integers(2, 200))
def test_groups_stay_together_and_chosen_or_unlabelled_rows_never_test(policy, seed, groups):
    random, dataset = np.random.default_rng(seed), blobs()
    dataset = relabelled(dataset, np.where(random.random(120) < 0.3, -1, dataset.labels.y), random.random(120) < 0.1)
    dataset = replace(dataset, groups=random.integers(groups, size=120))
    for split in splits(dataset, clusters_of(dataset), seed, policy=policy):
        assert not set(dataset.groups[split.pool]) & set(dataset.groups[split.test])
        assert dataset.labels.labelled[split.test].all()
        assert set(np.flatnonzero(dataset.labels.chosen)) <= set(split.pool)
        assert set(dataset.groups) == set(dataset.groups[split.pool]) | set(dataset.groups[split.test])


@pytest.mark.parametrize("policy", ["kfold", "coverage_kfold"])
def test_folds_test_every_row_once_with_each_class_spread_evenly(seventy, policy):
    dataset, clusters = seventy
    folds = splits(dataset, clusters, policy=policy, folds=10)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(dataset)))
    assert np.ptp([np.bincount(dataset.labels.y[fold.test]) for fold in folds], axis=0).max() == 1


def test_a_coverage_split_gives_every_cluster_its_share(seventy):
    dataset, clusters = seventy
    (split,) = splits(dataset, clusters, policy="coverage")
    assert len(clusters.sizes) == 70
    assert len(split.test) == round(1797 * 0.25)
    assert np.abs(clusters.count(split.test) - clusters.sizes / 4).max() < 1
    (holdout,) = splits(dataset, clusters, policy="holdout")
    assert clusters.coverage(split.test) > 0.96 > clusters.coverage(holdout.test)


@pytest.mark.parametrize(("count", "published"), [(3, 0.957), (5, 0.928)])
def test_excluded_clusters_come_from_different_classes_and_both_sizes_are_kept(seventy, count, published):
    dataset, clusters = seventy
    (split,) = splits(dataset, clusters, exclude_train=count, exclude_test=[0, 7])
    untrained, untested = (np.flatnonzero(clusters.count(rows) == 0) for rows in (split.pool, split.test))
    assert (len(set(clusters.class_of[untrained])), untested[clusters.sizes[untested] >= 4].tolist()) == (count, [0, 7])
    assert abs(len(split.test) - 1797 / 4) <= 1
    assert clusters.coverage(split.pool) == pytest.approx(published, abs=0.01)


def test_clusters_can_be_excluded_by_id(seventy):
    dataset, clusters = seventy
    (split,) = splits(dataset, clusters, exclude_train=[4, 61])
    assert np.flatnonzero(clusters.count(split.pool) == 0).tolist() == [4, 61]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"exclude_train": [70]}, "from 0 to 69"),
        ({"exclude_train": 71}, "only 70"),
        ({"exclude_train": 40}, "raise split.test_size"),
        ({"exclude_test": 65}, "exclude fewer"),
    ],
)
def test_an_impossible_exclusion_is_refused(seventy, fields, cause):
    with pytest.raises(BadData, match=cause):
        splits(*seventy, **fields)


def test_a_bootstrap_draws_with_replacement_and_tests_out_of_bag(seventy):
    (split,) = splits(*seventy, policy="bootstrap")
    assert len(split.pool) == 1797
    assert len(split.test) == 1797 - len(set(split.pool)) == pytest.approx(1797 / np.e, rel=0.1)


@pytest.mark.parametrize("policy", POLICIES)
def test_a_split_changes_with_the_seed_and_only_with_it(seventy, policy):
    first, again, other = (splits(*seventy, seed, policy=policy)[0].digest() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("seed", range(6))
def test_one_huge_group_trains_and_a_note_says_that_the_test_side_is_small(seed):
    dataset = blobs(groups=np.where(np.arange(120) < 108, 0, np.arange(120) // 2))
    (split,) = splits(dataset, clusters_of(dataset), seed, policy="holdout")
    assert split.test.tolist() == list(range(108, 120))
    assert "12 rows are tested where test_size asks for 30" in split.notes[0]


def test_a_note_counts_the_excluded_rows_that_had_to_train(seventy):
    dataset, clusters = seventy
    chosen = np.isin(np.arange(1797), np.flatnonzero(clusters.of_row == 4)[:2])
    (split,) = splits(relabelled(dataset, dataset.labels.y, chosen), clusters, exclude_train=[4])
    assert split.notes[0].startswith("2 rows of the clusters")


def test_there_are_no_more_folds_than_groups():
    dataset = blobs(groups=np.arange(120) % 3)
    assert [len(fold.test) for fold in splits(dataset, clusters_of(dataset))] == [40, 40, 40]


def test_the_only_example_of_a_class_trains():
    dataset = blobs((30, 30, 1))
    lone = np.flatnonzero(dataset.labels.y == 2)[0]
    assert all(lone in fold.pool for fold in splits(dataset, clusters_of(dataset), policy="kfold"))


def test_coverage_is_the_mean_of_capped_share_ratios():
    clusters = Clusters(np.repeat([0, 1, 2], [4, 4, 2]), np.zeros((10, 1)), np.zeros(10, int))
    # Shares 3/4, 1/4 and 0 against 0.4, 0.4 and 0.2.
    assert clusters.coverage(np.array([0, 1, 2, 4])) == pytest.approx((1 + 0.625 + 0) / 3)
