from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from core.context import Context
from core.data.dataset import Dataset
from core.data.predictions import ROLES
from core.errors import Collapsed
from core.features.cache import CachedDataset
from core.methods.dann import objective
from core.methods.dann.model import polarities_differ
from core.methods.dann.teacher import teach
from core.model import Model
from core.monitor import Monitor, Stopped
from core.validation.metrics import scores
from tests.samples import Attempt, adapt, blobs, digits, relabelled

IN_TEST = np.arange(120) >= 80


def shifted(by=4.0, sizes=(40, 40, 40)):
    """The blobs, in a domain where one column has drifted."""
    target = blobs(sizes, seed=1)
    x = target.inputs.values + by * np.array([0, 0, 0, 3, 0, 0])
    return Dataset.from_arrays(x, target.labels.y, target.labels.classes, IN_TEST)


def coloured_negatives(rows=100):
    """Digits that the source lacks, dark on a tinted ground, and half as tall again."""
    every = digits(200 + rows)
    images = np.repeat(255 - every.inputs.array[200:], [2, 1] * 4, axis=1) * np.array([1, 0.7, 0.4])
    return Dataset.from_arrays(images.astype(np.uint8), every.labels.y[200:], in_test=np.arange(rows) >= rows - 30)


def test_adapting_beats_the_source_only_network_and_keeps_the_source():
    report = adapt(blobs(), shifted(), epochs=40).report
    figures, adaptation = scores(report.evaluation.classes), report.adaptation
    assert figures.accuracy >= 0.95 > 0.8 > figures.baseline_accuracy
    assert adaptation.source_accuracy == adaptation.baseline_source_accuracy == 1


def embeddings(sizes, style, seed):
    """Four classes in 128 dimensions. A domain's `style` moves its rows, and partly towards the first class."""
    fixed, y = np.random.default_rng(0), np.repeat(np.arange(4), sizes)
    means, look = fixed.normal(0, 0.5, (4, 128)), fixed.normal(size=128)
    x = means[y] + style * (means[0] + look) + np.random.default_rng(seed).normal(size=(len(y), 128))
    return Dataset.from_arrays(x, y, in_test=np.arange(len(y)) % 3 == 0)


@pytest.mark.parametrize("style", [0, 2])
def test_embeddings_adapt_though_the_domains_differ_in_their_class_shares(style):
    outcome = adapt(embeddings([20, 40, 60, 150], 0, seed=1), embeddings([90, 90, 90, 15], style, seed=2), epochs=60)
    figures = scores(outcome.report.evaluation.classes)
    assert figures.accuracy > 0.95
    assert (figures.baseline_accuracy < 0.8) == bool(style)


def test_a_target_with_few_rows_of_many_classes_loses_nothing():
    means, random = np.random.default_rng(0).normal(0, 0.45, (50, 128)), np.random.default_rng(1)
    y = np.arange(600) % 50
    x = (means[y] + random.normal(size=(600, 128))).astype(np.float32)
    alone = LogisticRegression().fit(x[:500], y[:500]).score(x[500:], y[500:])
    assert np.mean(teach(x[:500], y[:500], 50, x[500:], random).argmax(1) == y[500:]) >= alone - 0.02


def test_the_adversarial_term_confuses_the_domain_head():
    def domain_loss(adversarial):
        adapt(blobs(), shifted(by=1), monitor=(monitor := Monitor()), epochs=50, adversarial=adversarial)
        return np.mean([point.values["domain_loss"] for point in monitor.history[-20:]])

    assert domain_loss(1.0) > domain_loss(0.0) + 0.1


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_scrambling_the_labels_of_the_target_changes_no_prediction(recipe):
    target, fields = coloured_negatives(), {"recipe": recipe, "epochs": 2, "split": {"policy": "given"}}
    scrambled = relabelled(target, np.random.default_rng(0).permutation(target.labels.y))
    honest, other = (adapt(digits(200), each, **fields) for each in (target, scrambled))
    assert honest.model_file == other.model_file
    assert np.array_equal(honest.predictions.scores, other.predictions.scores)
    assert honest.report.adaptation == other.report.adaptation


def test_domains_may_differ_in_size_colour_and_rows_and_the_model_file_serves_both():
    source, target, monitor = digits(200), coloured_negatives(), Monitor()
    outcome = adapt(source, target, monitor=monitor, epochs=2)
    model = Model.from_bytes(outcome.model_file)
    assert model.encoder.parts[0].size.model_dump() == {"height": 12, "width": 8, "channels": 3}
    assert np.array_equal(model.predict(CachedDataset.over(target), Context()), outcome.predictions.scores)
    assert model.predict(CachedDataset.over(source), Context()).shape == (200, 10)
    assert outcome.report.counts.model_dump() == {"labelled": 180, "unlabelled": 70, "test": 30}
    assert any("negatives" in note for note in monitor.notes)


def test_negatives_are_only_called_for_where_the_domains_differ_in_them():
    images = digits(200).inputs.array
    assert polarities_differ(images[:100], 255 - images[100:])
    assert not polarities_differ(images[:100], images[100:] // 2 + 100)


def test_a_target_without_labels_gets_predictions_and_every_figure_but_accuracy():
    target = shifted(by=0.5, sizes=(60, 30, 30))
    outcome = adapt(blobs(), relabelled(target, np.full(120, -1)), epochs=30, reverse_validation=True)
    adaptation = outcome.report.adaptation
    assert scores(outcome.report.evaluation.classes).accuracy is None
    assert set(outcome.predictions.roles) == {ROLES.index("unlabelled")}
    assert None not in dict(adaptation).values()
    assert adaptation.predicted_class_shares == pytest.approx({"ant": 0.5, "bee": 0.25, "cat": 0.25}, abs=0.03)
    assert adaptation.reverse_validation_accuracy == 1


def test_reverse_validation_is_low_where_the_target_cannot_teach_the_source():
    only_ants = relabelled(shifted(by=0, sizes=(120, 0, 0)), np.full(120, -1))
    fields = {"epochs": 10, "adversarial": 0.0, "consistency": 0.0, "reverse_validation": True}
    assert adapt(blobs(), only_ants, **fields).report.adaptation.reverse_validation_accuracy < 0.7


def test_a_target_may_label_fewer_classes_and_spell_them_otherwise():
    target = shifted(by=0)
    y = np.where(target.labels.y == 0, -1, target.labels.y)
    y[np.flatnonzero((y == -1) & IN_TEST)[0]] = 1  # Mislabelled, so it is taken for a class that has no cluster.
    target = Dataset.from_arrays(target.inputs.values, y, ("ant", "BEE", "Cat"), IN_TEST)
    ant, bee, cat = adapt(blobs(), target, epochs=20).report.evaluation.classes
    assert (ant.test_size, bee.label, bee.confused_with, cat.correct) == (0, "bee", {"ant": 1}, cat.test_size)


def test_a_run_that_collapses_delivers_the_source_only_model_unless_told_otherwise(monkeypatch):
    # A teacher that only ever names the first class.
    monkeypatch.setattr(objective, "pseudo_label_loss", lambda _, logits: (-logits[:, 0].mean(), logits.new_ones(())))
    outcome = adapt(blobs(), shifted(by=0), monitor=(monitor := Monitor()), epochs=30, consistency=100.0)
    figures = scores(outcome.report.evaluation.classes)
    assert figures.accuracy == figures.baseline_accuracy == 1
    assert any("this is the source-only model" in note for note in monitor.notes)
    with pytest.raises(Collapsed, match="'bee', 'cat'"):
        adapt(blobs(), shifted(by=0), epochs=30, consistency=100.0, on_collapse="fail")
    kept = Monitor()
    adapt(blobs(), shifted(by=0), monitor=kept, epochs=30, consistency=100.0, on_collapse="note")
    assert any(note.startswith("Adaptation collapsed") for note in kept.notes)


def test_a_run_whose_networks_both_died_is_no_plain_success():
    monitor = Monitor()
    adapt(blobs(), shifted(by=0), monitor=monitor, epochs=1, learning_rate=1e-9, on_collapse="note")
    assert any("learnt no class" in note for note in monitor.notes)


def attempt(monitor, recipe="tuned"):
    fields = {"recipe": recipe, "epochs": 3, "batch_size": 36, "reverse_validation": True}
    return adapt(blobs(), shifted(by=0.5), monitor=monitor, **fields)


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_a_run_stopped_in_each_of_its_three_trainings_equals_an_uninterrupted_one(recipe):
    whole, checkpoint = Attempt(), None
    expected = attempt(whole, recipe)
    for steps in (4, 5, 3, 8):  # Each training has about 9.
        with pytest.raises(Stopped):
            attempt(stopped := Attempt(checkpoint, steps), recipe)
        checkpoint = stopped.checkpoint
    resumed = attempt(last := Attempt(checkpoint), recipe)
    assert (resumed.model_file, resumed.report.adaptation) == (expected.model_file, expected.report.adaptation)
    assert (last.history, last.fractions) == (whole.history, whole.fractions[20:])

    assert whole.fractions == sorted(set(whole.fractions))
    assert whole.fractions[-1] == pytest.approx(1)
    assert [point.step for point in whole.history] == list(range(1, len(whole.fractions) + 1))
    assert ["baseline_loss" in whole.history[0].values, "reverse_loss" in whole.history[-1].values] == [True, True]


def test_a_damaged_checkpoint_starts_all_the_trainings_again():
    with pytest.raises(Stopped):
        attempt(stopped := Attempt(steps=12))
    assert attempt(again := Attempt(stopped.checkpoint[:-9])).model_file == attempt(Attempt()).model_file
    assert "damaged checkpoint" in again.notes[0]


def test_the_held_out_rows_of_the_source_do_not_train():
    source = replace(blobs(), in_test=IN_TEST)
    wrong = relabelled(source, np.where(IN_TEST, (source.labels.y + 1) % 3, source.labels.y))
    honest, other = (adapt(each, shifted(by=0), epochs=20) for each in (source, wrong))
    assert honest.model_file == other.model_file
    assert (honest.report.adaptation.source_accuracy, other.report.adaptation.source_accuracy) == (1, 0)
