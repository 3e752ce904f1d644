"""What every method and every label policy must do. A new one is picked up from its spec model."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

from core.context import Context
from core.data.dataset import Dataset
from core.data.inputs import Pixels
from core.data.predictions import ROLES
from core.model import Model
from core.monitor import Monitor
from core.specs.labels import LabelPolicy, SelectionPolicy
from tests.samples import LEARNERS, accuracy, blobs, digits, relabelled, run, unlabelled

POLICIES = [policy for policy in get_args(LabelPolicy) if policy != "all"]
ON_IMAGES = LEARNERS | {"smallnet": {"method": "supervised", "model": "smallnet", "epochs": 30}}
HOLDOUT = {"policy": "holdout"}

every_learner = pytest.mark.parametrize("learner", LEARNERS.values(), ids=LEARNERS)
everything = pytest.mark.parametrize(
    "fields",
    [learner | {"labels": {"policy": "stratified", "budget": 24}} for learner in LEARNERS.values()]
    + [{"method": "supervised", "labels": {"policy": policy, "budget": 24}} for policy in POLICIES],
    ids=[*LEARNERS, *POLICIES],
)


def with_values(dataset, change):
    return Dataset.from_arrays(change(dataset.inputs.values), dataset.labels.y, dataset.labels.classes)


def weights(outcome):
    return {name: array.tobytes() for name, array in Model.from_bytes(outcome.model_file).weights.items()}


def rows_in(outcome, role):
    return np.flatnonzero(outcome.predictions.roles == ROLES.index(role))


@everything
def test_it_learns_string_labels_from_exactly_the_budget(fields):
    outcome = run(blobs(names=("007", "고양이", "NA")), split=HOLDOUT, **fields)
    assert outcome.predictions.classes == ("007", "NA", "고양이")
    unlabelled = 90 if "target" in fields else 66  # A target's labels are all hidden.
    assert outcome.report.counts.model_dump() == {"labelled": 24, "unlabelled": unlabelled, "test": 30}
    assert outcome.predictions.scores.sum(1) == pytest.approx(1, abs=1e-4)
    assert accuracy(outcome) >= 0.9


@everything
def test_it_finds_a_rare_class(fields):
    outcome = run(blobs((120, 24, 24)), split=HOLDOUT, **fields)
    assert min(each.correct / each.test_size for each in outcome.report.evaluation.classes) >= 0.8


@everything
def test_it_copes_with_duplicate_rows_and_constant_columns(fields):
    dataset = blobs()
    first_of_class = np.unique(dataset.labels.y, return_index=True)[1]
    copies = with_values(dataset, lambda x: np.c_[x[first_of_class[dataset.labels.y]], np.full((120, 2), 7.0)])
    outcome = run(copies, split=HOLDOUT, **fields)
    assert (outcome.report.counts.labelled, accuracy(outcome)) == (24, 1)


@every_learner
def test_it_survives_features_that_say_nothing(learner):
    outcome = run(
        with_values(blobs(), np.ones_like), split=HOLDOUT, labels={"budget": 24, "policy": "random"}, **learner
    )
    assert accuracy(outcome) == pytest.approx(1 / 3)


@pytest.mark.parametrize("learner", [each for each in LEARNERS.values() if "target" not in each])
def test_it_needs_no_unlabelled_rows(learner):
    outcome = run(blobs(), split={"policy": "bootstrap"}, **learner)
    assert outcome.report.counts.unlabelled == 0
    assert accuracy(outcome) >= 0.9


@every_learner
def test_one_label_per_class_is_enough(learner):
    assert accuracy(run(blobs(), split=HOLDOUT, labels={"policy": "stratified", "budget": 3}, **learner)) >= 0.8


@every_learner
def test_a_class_without_a_label_is_never_predicted_and_the_notes_say_so(learner):
    dataset, monitor = blobs(), Monitor()
    dataset = replace(dataset, in_test=(dataset.labels.y == 1) | (np.arange(120) < 30))
    outcome = run(dataset, monitor=monitor, **learner)
    assert outcome.predictions.classes == ("ant", "cat")
    ant, bee, cat = outcome.report.evaluation.classes
    assert (ant.correct, bee.correct, cat.correct) == (ant.test_size, 0, cat.test_size)
    assert any("No training label for 'bee'" in note for note in monitor.notes)


def quick(learner):
    return learner | {"epochs": 2} if "epochs" in learner else learner


@pytest.mark.parametrize("learner", ON_IMAGES.values(), ids=ON_IMAGES)
def test_the_same_seed_gives_the_same_model_and_the_file_gives_the_same_predictions(learner):
    dataset, fields = digits(300, 60), quick(learner) | {"labels": {"policy": "stratified", "budget": 30}}
    first, again = run(dataset, seed=3, **fields), run(dataset, seed=3, **fields)
    assert first.model_file == again.model_file
    # A row's scores do not depend on its company either.
    alone = Model.from_bytes(first.model_file).predict(unlabelled(Pixels(dataset.inputs.array[5:8])), Context(seed=9))
    assert alone == pytest.approx(first.predictions.scores[5:8], abs=1e-4)


@pytest.mark.parametrize("learner", [each for each in ON_IMAGES.values() if "epochs" in each])
def test_the_seed_reaches_a_neural_learner(learner):
    first, other = (run(digits(200, 40), seed=seed, **quick(learner)) for seed in (0, 1))
    assert first.report.labels_hash == other.report.labels_hash
    assert weights(first) != weights(other)


@pytest.mark.parametrize("policy", POLICIES)
def test_the_seed_reaches_a_policy(policy):
    # Enough rows that herding, which is greedy, has to sample them.
    labels = {"policy": policy, "budget": 10}
    hashes = [
        run(digits(1797, 50), seed=seed, method="supervised", labels=labels).report.labels_hash for seed in (0, 0, 1)
    ]
    assert hashes[0] == hashes[1] != hashes[2]


def leak_cases():
    for table, learners in (False, ON_IMAGES), (True, LEARNERS):
        cases = {name: (quick(learner), "random") for name, learner in learners.items()}
        cases |= {policy: ({"method": "supervised"}, policy) for policy in get_args(SelectionPolicy)}
        for name, (learner, policy) in cases.items():
            fields = learner | {"labels": {"policy": policy, "budget": 40}}
            yield pytest.param(fields, table, id=f"{name}-{'table' if table else 'images'}")


@pytest.mark.parametrize(("fields", "table"), list(leak_cases()))
def test_hidden_labels_test_labels_and_test_inputs_leave_the_model_unchanged(fields, table):
    def form(images, y):
        return Dataset.from_arrays(images.reshape(300, -1) if table else images, y, in_test=honest.in_test)

    honest, random = digits(300, 60), np.random.default_rng(0)
    before = run(form(honest.inputs.array, honest.labels.y), **fields)

    y, images = random.integers(10, size=300), honest.inputs.array.copy()
    # A target's rows all have the role `unlabelled`, but a source shows the labels that any other run does.
    shown = (
        run(form(images, honest.labels.y), method="supervised", labels=fields["labels"])
        if "target" in fields
        else before
    )
    y[rows_in(shown, "labelled")] = honest.labels.y[rows_in(shown, "labelled")]
    images[honest.in_test] = random.integers(256, size=images[honest.in_test].shape)
    after = run(form(images, y), **fields)
    assert after.model_file == before.model_file
    assert after.report.evaluation.classes != before.report.evaluation.classes


def test_comparisons_are_paired_across_methods():
    dataset, fields = blobs(), {"split": {"policy": "coverage"}, "labels": {"policy": "vcnn", "budget": 12}}
    reports = [run(dataset, seed=5, **fields, **quick(learner)).report for learner in LEARNERS.values()]
    assert len({(report.split_hash, report.labels_hash) for report in reports}) == 1


def test_unlabelled_rows_join_the_pool_and_get_predictions():
    full = blobs()
    outcome = run(relabelled(full, np.where(np.arange(120) < 40, full.labels.y, -1)), split=HOLDOUT)
    assert rows_in(outcome, "unlabelled").tolist() == list(range(40, 120))
    assert (outcome.predictions.scores.argmax(1) == full.labels.y).mean() > 0.95
