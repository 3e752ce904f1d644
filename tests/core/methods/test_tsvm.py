import numpy as np
from sklearn.datasets import make_circles
from sklearn.svm import LinearSVC

from core.context import Context
from core.methods import TrainingSet
from core.methods.tsvm import TsvmSpec
from core.methods.tsvm import model as tsvm
from core.methods.tsvm.solver import transduce
from core.monitor import Monitor


def accuracy(x, y, shown, **fields):
    hidden, spec, context = np.full(len(y), -1), TsvmSpec(dataset="any", rank=64, **fields), Context()
    hidden[shown] = y[shown]
    weights = tsvm.train(TrainingSet(x.astype(np.float32), hidden, hidden >= 0, "columns"), spec, context)
    return np.mean(tsvm.predict(weights, spec, x, context.device).argmax(1) == y)


def test_without_unlabelled_rows_it_is_the_squared_hinge_svm():
    rng = np.random.default_rng(0)
    y = np.arange(90) % 3
    z = (rng.normal(size=(90, 5)) + np.eye(5)[y] * 2).astype(np.float32)
    w = transduce(z, TrainingSet(z, y, y >= 0, "columns"), TsvmSpec(dataset="any", c=2.0), Monitor())
    reference = LinearSVC(C=1, fit_intercept=False, tol=1e-8).fit(z, y)
    np.testing.assert_allclose(w, reference.coef_, atol=0.02)


def test_unlabelled_rows_turn_the_boundary_into_the_gap_between_classes():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    x = np.column_stack([rng.normal(0, 0.8, 400), 2 * y - 1 + rng.normal(0, 0.1, 400)])
    x[:2] = [[-1.5, -1], [1.5, 1]]
    assert accuracy(x, y, [0, 1], kernel="linear", unlabelled_weight=0.0) < 0.9
    assert accuracy(x, y, [0, 1], kernel="linear") > 0.95


def test_only_the_rbf_kernel_separates_rings():
    x, y = make_circles(300, noise=0.05, factor=0.4, random_state=0)
    assert accuracy(x, y, np.arange(20), kernel="rbf") > 0.98
    assert accuracy(x, y, np.arange(20), kernel="linear") < 0.75
