"""What propagation, the TSVM and SSSVaD all owe their callers, on the inputs most likely to break them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import load_digits, make_blobs

from core.context import Context
from core.methods import TrainingSet
from core.methods.registry import METHODS, parse_spec
from core.monitor import Monitor

SPECS = {
    "propagation": {},
    "graph alone": {"blend": False},
    "rbf tsvm": {"method": "tsvm", "rank": 128},
    "linear tsvm": {"method": "tsvm", "kernel": "linear"},
    "sssvad": {"method": "sssvad"},
}


@pytest.fixture(params=SPECS, scope="module")
def spec(request):
    return parse_spec({"dataset": "any"} | SPECS[request.param])


def trained(spec, x, y, shown, context=None):
    """The function from rows to scores, after seeing the labels of the rows `shown`."""
    hidden, context, method = np.full(len(y), -1), context or Context(), METHODS[spec.method]
    hidden[shown] = y[shown]
    train_set = TrainingSet(x, hidden, hidden >= 0, "pixels" if x.dtype == np.uint8 else "columns")
    weights = method.train(train_set, spec, context)
    return lambda rows: method.predict(weights, spec, rows, context.device)


def blobs(sizes, columns=6):
    """Well-separated classes, in order of class, and the first row of each."""
    x, y = make_blobs(sizes, columns, cluster_std=0.3, shuffle=False, random_state=0)
    return ((x - x.mean(0)) / x.std(0)).astype(np.float32), y, np.cumsum(sizes) - sizes


def accuracy(scores, y):
    return np.mean(scores.argmax(1) == y)


def test_one_label_per_class_is_enough_for_separate_classes(spec):
    x, y, first = blobs([40, 40, 40])
    assert accuracy(trained(spec, x, y, first)(x), y) == 1


def test_a_rare_class_survives_equal_numbers_of_labels(spec):
    x, y, first = blobs([300, 300, 10])
    assert accuracy(trained(spec, x, y, np.r_[first, first + 1])(x[-10:]), y[-10:]) == 1


def test_many_copies_of_each_row_and_constant_columns_do_no_harm(spec):
    x, y, first = blobs([20, 20, 20])
    x = np.column_stack([x, np.zeros((60, 30), np.float32)])
    predict = trained(spec, np.tile(x, (15, 1)), np.tile(y, 15), np.r_[first, first + 60])
    assert accuracy(predict(x), y) == 1


def test_two_rows_in_all_are_told_apart(spec):
    x, y = np.array([[-1], [1]], np.float32), np.array([0, 1])
    assert accuracy(trained(spec, x, y, [0, 1])(x), y) == 1


def test_a_hundred_classes_are_learnt(spec):
    x, y, first = blobs([5] * 100, columns=40)
    assert accuracy(trained(spec, x, y, first)(x), y) > 0.98


def test_constant_data_gives_every_row_the_same_finite_scores(spec):
    x, y = np.zeros((30, 3), np.float32), np.arange(30) % 2
    scores = trained(spec, x, y, np.arange(10))(x)
    assert np.isfinite(scores).all() and np.allclose(scores, scores[0])


def test_fully_labelled_pixels_predict_new_images(spec):
    digits = load_digits()
    x, y = (digits.images[:600, ..., None] * 15).astype(np.uint8), digits.target[:600]
    assert accuracy(trained(spec, x[::2], y[::2], np.arange(300))(x[1::2]), y[1::2]) > 0.92


def test_scores_do_not_depend_on_the_batch_even_among_tied_neighbours(spec):
    x = np.random.default_rng(0).integers(2, size=(200, 9)).astype(np.float32)
    predict = trained(spec, x[:150], x[:150, 0].astype(int), np.arange(30))
    alone = np.concatenate([predict(row[None]) for row in x[150:]])
    np.testing.assert_allclose(alone, predict(x[150:]), atol=1e-9)
    assert predict(x[:0]).shape == (0, 2)


def test_progress_rises_within_zero_and_one(spec):
    x, y, first = blobs([30, 30])
    monitor, reported = Monitor(), []
    monitor.progress = reported.append
    trained(spec, x, y, np.r_[first, first + 1], Context(monitor=monitor))
    assert reported == sorted(reported) and 0 <= reported[0] < reported[-1] <= 1


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    x=arrays(np.float32, st.tuples(st.integers(3, 20), st.integers(1, 4)), elements=st.floats(-50, 50, width=32)),
    labels=st.integers(2, 20),
)
def test_any_table_gives_repeatable_scores_that_sum_to_one(spec, x, labels):
    y = np.arange(len(x)) % 3
    queries = np.concatenate([x, x + 1e6])
    scores, again = (trained(spec, x, y, slice(labels))(queries) for _ in range(2))
    np.testing.assert_allclose(scores.sum(1), 1)
    np.testing.assert_array_equal(scores, again)
