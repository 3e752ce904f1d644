import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics as reference

from core.specs.results import ClusterTally
from core.validation.metrics import cluster_metrics, metrics, remarks, spread, wilson
from core.validation.tally import tally_classes
from tests.samples import digits, run


def tallies(truth, predicted, baseline=None):
    return tally_classes("abcd", np.zeros(0, int), np.array(truth, int), np.array(predicted, int), baseline)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30))
def test_figures_equal_scikit_learns(pairs):
    truth, predicted = zip(*pairs, *((label, pairs[0][1]) for label in range(4)), strict=True)
    ours = metrics(tallies(truth, predicted))
    macro = reference.precision_recall_fscore_support(truth, predicted, average="macro", zero_division=0)[:3]
    assert (ours.macro_precision, ours.macro_recall, ours.macro_f1) == pytest.approx(macro)
    assert ours.accuracy == pytest.approx(reference.accuracy_score(truth, predicted))
    assert ours.balanced_accuracy == pytest.approx(reference.balanced_accuracy_score(truth, predicted))
    assert ours.confusion == reference.confusion_matrix(truth, predicted, labels=range(4)).tolist()


@pytest.mark.parametrize(("hits", "trials"), [(0, 3), (3, 3), (7, 20), (950, 1000)])
def test_intervals_equal_scipys_wilson_interval(hits, trials):
    assert wilson(hits, trials) == pytest.approx(
        tuple(binomtest(hits, trials).proportion_ci(method="wilson")), abs=1e-6
    )


def test_a_figure_that_cannot_be_computed_is_none():
    nothing = metrics(tallies([], []))
    assert (nothing.accuracy, nothing.accuracy_interval, nothing.per_class[0].recall) == (None, None, None)
    assert spread([0.5]).std is None
    assert "accuracy is unknown" in remarks(nothing, [])[0]


def test_a_mean_over_classes_is_none_when_a_class_has_no_test_row():
    classes = tallies([0] * 20, [0] * 20, baseline=np.zeros(20, int))
    found = metrics(classes)
    assert (found.accuracy, found.baseline_accuracy) == (1, 1)
    means = (found.macro_precision, found.macro_recall, found.macro_f1)
    assert {found.balanced_accuracy, found.baseline_balanced_accuracy, *means} == {None}
    (note,) = remarks(found, classes)
    assert "No test row is of 'b', 'c', 'd'" in note
    assert "policy 'random'" in note


def test_notes_say_when_a_baseline_wins_and_when_a_class_cannot_be_judged():
    truth = np.repeat([0, 1, 2, 3], [10, 5, 5, 4])
    classes = tallies(truth, np.full(24, 1), baseline=truth)
    baseline, majority, few = remarks(metrics(classes), classes)
    assert "baseline does better: 100.0% against 20.8%" in baseline
    assert "41.7%" in majority
    assert "judge 'd'." in few


def cluster(id, correct, size):
    counts = {"train_size": 9, "test_size": size, "correct": correct, "false_positives": 0}
    return ClusterTally(label="a", cluster=id, confused_with={"b": size - correct}, examples=[], **counts)


def test_a_tiny_cluster_does_not_lead_the_weakest_by_chance():
    ranked = cluster_metrics([cluster(0, 0, 0), cluster(1, 0, 1), cluster(2, 50, 100), cluster(3, 99, 100)])
    assert [each.cluster for each in ranked] == [2, 1, 3, 0]


def test_more_seeds_on_the_same_rows_do_not_narrow_an_interval():
    (pooled,) = cluster_metrics([cluster(0, 6, 10), cluster(0, 8, 10)], seeds=2)
    assert (pooled.test_size, pooled.recall, pooled.recall_interval) == (10, 0.7, wilson(7, 10))
    assert pooled.confused_with == {"b": 3}


def test_the_counts_of_a_class_are_those_of_its_clusters():
    outcome = run(digits(900), method="supervised", split={"policy": "coverage"}, labels={"budget": 30})
    evaluation = outcome.report.evaluation
    assert sum(each.false_positives for each in evaluation.classes) > 10
    for whole in evaluation.classes:
        parts = [each for each in evaluation.clusters if each.label == whole.label]
        for count in ("train_size", "test_size", "correct", "false_positives"):
            assert sum(getattr(part, count) for part in parts) == getattr(whole, count)


def test_a_pooled_cluster_shows_the_examples_of_all_its_folds():
    counts = {"label": "a", "cluster": 0, "train_size": 8, "test_size": 3, "correct": 0, "false_positives": 0}
    folds = [ClusterTally(**counts, confused_with={"b": 3}, examples=list(ids)) for ids in ("abc", "def", "ghi")]
    assert cluster_metrics(folds)[0].examples == list("abcdefgh")
