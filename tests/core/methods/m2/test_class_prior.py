import numpy as np
import pytest
import torch

from core.methods import TrainingSet
from core.methods.m2.class_prior import ClassPrior
from core.methods.registry import parse_spec
from tests.samples import blobs, digits


def imbalance(rare_share, *, sampled):
    """Of predictions that give `rare_share` to a class that has 2 of the 40 labels."""
    y = np.repeat([0, 1], [38, 2])
    train_set = TrainingSet(y[:, None].astype(np.float32), y, np.full(len(y), sampled), "columns")
    prior = ClassPrior([train_set], [0], estimated=True)
    return prior.imbalance(torch.tensor([[1 - rare_share, rare_share]])).item()


def test_a_rare_class_of_a_random_sample_is_defended_from_vanishing():
    assert imbalance(0.001, sampled=True) > imbalance(0.01, sampled=True) > 0.01


@pytest.mark.parametrize(("rare_share", "sampled"), [(0.03, True), (0.2, True), (0.001, False)])
def test_uneven_shares_are_not_insisted_on_beyond_what_a_sample_shows(rare_share, sampled):
    assert imbalance(rare_share, sampled=sampled) < 1e-4


@pytest.mark.parametrize("sample", [blobs, lambda: digits(100)], ids=["columns", "pixels"])
def test_a_small_batch_is_charged_less_for_being_uneven(sample):
    spec, data = {"dataset": "sample", "method": "m2"}, sample().summary()
    small, usual, large = (parse_spec(spec | {"batch_size": size}).resolved(data).balance for size in (16, 256, 1024))
    assert 16 * small == usual == large > 0
