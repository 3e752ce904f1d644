from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris, load_wine, make_moons
from sklearn.preprocessing import scale

from core.context import Context
from core.errors import BadData
from core.features.graph import Embedding
from core.methods import TrainingSet
from core.methods.logistic import fit_logistic, predict_logistic
from core.methods.propagation import graph
from core.methods.propagation import model as propagation
from core.methods.propagation.learner import FitRequest, hold_out
from core.methods.registry import parse_spec

SPEC = parse_spec({"dataset": "any"})


def problem_of(x, y, labels, seed=0, features="columns"):
    shown = np.random.default_rng(seed).permutation(len(y)) < labels
    return TrainingSet(x.astype(np.float32), np.where(shown, y, -1), shown, features)


def accuracies(train_set, x, y, context=None):
    """Of the default method and of the baseline."""
    context, x = context or Context(), x.astype(np.float32)
    ours = propagation.predict(propagation.train(train_set, SPEC, context), SPEC, x, context.device)
    baseline = predict_logistic(fit_logistic(train_set), x)
    return np.mean(ours.argmax(1) == y), np.mean(baseline.argmax(1) == y)


def test_the_graph_carries_few_labels_far_on_images():
    x, y = load_digits(return_X_y=True)
    ours, baseline = accuracies(problem_of(x[::2], y[::2], 40, features="pixels"), x[1::2], y[1::2])
    assert ours > baseline + 0.08


def test_a_table_that_lies_on_curves_follows_them():
    x, y = make_moons(600, noise=0.05, random_state=0)
    ours, baseline = accuracies(problem_of(scale(x), y, 12), scale(x), y)
    assert ours > 0.98 > 0.9 > baseline


@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_small_tables_lose_nothing_against_the_baseline(load):
    x, y = load(return_X_y=True)
    runs = [accuracies(problem_of(scale(x), y, 20, seed), scale(x), y) for seed in range(5)]
    ours, baseline = np.mean(runs, axis=0)
    assert ours > baseline - 0.01


@pytest.mark.parametrize("width", [30, 130])
def test_irrelevant_columns_do_not_hide_a_simple_rule(width):
    x = np.random.default_rng(0).normal(size=(900, width))
    y = (np.abs(x[:, 0]) > 0.7).astype(int)
    ours, baseline = accuracies(replace(problem_of(x[:400], y[:400], 400), embedding=width > 128), x[400:], y[400:])
    assert ours > 0.95 and baseline < 0.65


def test_a_linear_rule_in_many_columns_is_left_to_the_linear_learner():
    x = np.random.default_rng(0).normal(size=(1500, 30))
    y = (x.sum(1) > 0).astype(int)
    ours, baseline = accuracies(problem_of(x[:500], y[:500], 300), x[500:], y[500:])
    assert ours > baseline - 0.015


def test_rows_that_no_label_reaches_are_classified_and_reported():
    rng, island = np.random.default_rng(0), np.arange(200) % 4
    x = np.array([[-2, 0], [2, 0], [-2, 2], [2, 2]])[island] + rng.normal(0, 0.05, (200, 2))
    train_set, context = problem_of(x, island % 2, 200), Context()
    train_set = replace(train_set, y=np.where(island < 2, train_set.y, -1), sampled=island < 2)
    assert accuracies(train_set, x, island % 2, context)[0] == 1
    assert any(note.startswith("50% of the training rows") for note in context.monitor.notes)


@pytest.mark.parametrize("name", propagation._LEARNERS)
def test_held_out_evidence_cannot_see_the_label_even_through_a_copy(name):
    rng = np.random.default_rng(0)
    train_set = problem_of(np.tile(rng.normal(size=(150, 60)), (2, 1)), np.tile(rng.integers(2, size=150), 2), 300)
    folds = hold_out(train_set, rng)
    result = propagation._LEARNERS[name].learn(FitRequest(train_set, SPEC, folds, rng, lambda _: None, print))
    assert np.mean(np.concatenate(result.held_out).argmax(1) == train_set.y[np.concatenate(folds)]) < 0.62


def test_a_model_with_a_learner_that_this_version_lacks_is_refused():
    x, y = load_iris(return_X_y=True)
    weights = propagation.train(problem_of(x, y, 20), SPEC, Context()) | {"oracle.blend": np.ones(1)}
    with pytest.raises(BadData, match="newer fewlabel, with the learner 'oracle'"):
        propagation.predict(weights, SPEC, x, None)


def test_a_class_with_one_label_is_never_held_out():
    y = np.array([0, 1, 1, 2, 2, 2])
    folds = hold_out(problem_of(np.arange(6)[:, None], y, 6), np.random.default_rng(0))
    assert sorted(np.concatenate(folds)) == [1, 2, 3, 4, 5]


def test_the_model_keeps_a_bounded_number_of_points(monkeypatch):
    monkeypatch.setattr(graph, "_MAX_KEPT_POINTS", 200)
    x, y = make_moons(600, noise=0.05, random_state=0)
    train_set = problem_of(scale(x), y, 12)
    assert len(propagation.train(train_set, SPEC, Context())["graph.points"]) == 200
    assert accuracies(train_set, scale(x), y)[0] > 0.98


def test_held_out_rows_judge_the_graph_as_new_rows_would():
    x, y = load_wine(return_X_y=True)
    train_set, spec, row = problem_of(scale(x), y, len(y)), SPEC.replace(alpha=0.5), 70

    def result(train_set, folds):
        return graph.learn(FitRequest(train_set, spec, folds, np.random.default_rng(0), lambda _: None, lambda _: None))

    weights = result(replace(train_set, y=np.where(np.arange(len(y)) == row, -1, y)), []).weights
    others = (weights["points"] != Embedding.of(weights)(train_set.x[[row]])).any(1)
    without = weights | {name: weights[name][others] for name in ("points", "cell", "reach", "scores")}
    held_out = result(train_set, [np.array([row])]).held_out[0]
    np.testing.assert_allclose(held_out, graph.logits(without, train_set.x[[row]]), atol=0.01)
