import numpy as np
import pytest
from scipy.special import softmax

from core.context import Context
from core.methods import TrainingSet
from core.methods.m2.class_prior import ClassPrior
from core.methods.propagation import model as propagation
from core.methods.registry import parse_spec
from core.methods.shares import pool_shares, share_shift


def estimate(function, sizes, labels, sampled, stratified=False):
    """For two unit normals at -1.5 and 1.5, with the exact posterior under the labels' own shares."""
    rng, y = np.random.default_rng(0), np.repeat([0, 1], sizes)
    x = (rng.normal(size=len(y)) + 3 * y - 1.5)[:, None].astype(np.float32)
    shown = np.concatenate([np.arange(size) < count for size, count in zip(sizes, labels, strict=True)])
    train_set = TrainingSet(x, np.where(shown, y, -1), shown & sampled, "columns", stratified=stratified)
    return function(train_set, lambda x: softmax(x * [-1.5, 1.5] + np.log(labels), axis=1), rng)


@pytest.mark.parametrize(("labels", "sampled"), [([50, 50], True), ([55, 45], True), ([60, 40], False)])
def test_labels_picked_by_class_do_not_hide_that_a_class_is_rare(labels, sampled):
    common, rare = estimate(pool_shares, [1900, 100], labels, sampled, stratified=not sampled)
    assert 5 < common / rare < 19


def test_balanced_data_is_left_alone():
    assert not estimate(share_shift, [1000, 1000], [50, 50], sampled=True).any()


@pytest.mark.parametrize(("labels", "sampled"), [([60, 40], True), ([60, 40], False), ([50, 50], False)])
def test_neither_a_random_sample_nor_chosen_rows_are_corrected(labels, sampled):
    assert not estimate(share_shift, [1900, 100], labels, sampled).any()


def doubtful_rows():
    """A class of 15%, and most labels near the boundary, where the classes are equally common."""
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [1700, 300])
    x = np.column_stack([rng.normal(size=2000) + 2 * y, rng.normal(size=2000)]).astype(np.float32)
    shown = np.abs(x[:, 0] - 1.87) < rng.exponential(0.25, 2000)
    audit = rng.random(2000) < 0.015
    return TrainingSet(x, np.where(shown | audit, y, -1), audit, "columns"), y


def test_labelling_doubtful_rows_leaves_the_boundary_where_it_belongs():
    (train_set, y), spec = doubtful_rows(), parse_spec({"dataset": "any"})
    predicted = propagation.predict(propagation.train(train_set, spec, Context()), spec, train_set.x, None).argmax(1)
    assert np.mean(predicted[y == 1]) > 0.45  # The best boundary finds 55% of them.
    assert np.mean(predicted == y) > 0.89


def test_the_class_prior_of_m2_is_not_the_share_among_chosen_rows():
    train_set, _ = doubtful_rows()
    assert np.mean(train_set.y[train_set.labelled]) > 0.35
    assert ClassPrior([train_set], [0], estimated=True).shares[0, 1].item() == pytest.approx(0.15, abs=0.05)
