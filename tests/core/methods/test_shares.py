import numpy as np
import pytest
from scipy.special import softmax

from core.methods import Problem
from core.methods.shares import share_shift


def shift(sizes, labels, sampled):
    """For two unit normals at -1.5 and 1.5, with the exact posterior under the labels' own shares."""
    rng, y = np.random.default_rng(0), np.repeat([0, 1], sizes)
    x = (rng.normal(size=len(y)) + 3 * y - 1.5)[:, None].astype(np.float32)
    shown = np.concatenate([np.arange(size) < count for size, count in zip(sizes, labels, strict=True)])
    problem = Problem(x, np.where(shown, y, -1), shown & sampled, "columns")
    return share_shift(problem, lambda x: softmax(x * [-1.5, 1.5] + np.log(labels), axis=1), rng)


@pytest.mark.parametrize("sampled", [False, True])
def test_equal_labels_do_not_hide_that_a_class_is_rare(sampled):
    common, rare = shift([1900, 100], [50, 50], sampled)
    assert 5 < np.exp(common - rare) < 19


def test_balanced_data_is_left_alone():
    assert not shift([1000, 1000], [50, 50], sampled=False).any()


def test_a_random_sample_is_believed_and_chosen_labels_are_not():
    assert not shift([1900, 100], [60, 40], sampled=True).any()
    assert shift([1900, 100], [60, 40], sampled=False).any()
