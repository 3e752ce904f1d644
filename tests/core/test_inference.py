import base64
import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from core.context import Context
from core.data.dataset import Dataset
from core.data.labels import Labels
from core.data.predictions import ROLES
from core.features.cache import CachedDataset
from core.inference import TrainingData, predict
from core.methods.adaptation import AdaptationSpec
from core.model import Model
from core.recognition import HashedRows
from core.validation.metrics import metrics
from tests.samples import run

X = np.random.default_rng(0).normal(size=(4000, 4))
Y = (X[:, 0] > 0).astype(int)


def table(values):
    return Dataset.from_arrays(np.array(values, float)[:, None], np.array(values) % 2)


def part(rows, names=("a", "b")):
    return Dataset.from_arrays(X[rows], Y[rows], names)


def domain(dataset):
    return CachedDataset.over(dataset)


def trained(dataset, policy="none"):
    return Model.from_bytes(run(dataset, method="supervised", split={"policy": policy}).model_file)


def applied(model, new, training=None):
    """The rows of `new` that test the model, its accuracy on them, and the notes."""
    context = Context()
    found = predict(model, domain(new), context, training)
    predictions, classes = found.predictions, found.classes
    tested = np.flatnonzero(predictions.roles == ROLES.index("test")).tolist()
    return tested, metrics(classes).accuracy if classes else None, " ".join(context.monitor.notes)


def scored(old, new):
    """The rows of `new` that count where `old`, all of which taught the model, is at hand."""
    return applied(trained(old), new, TrainingData(domain(old), np.full(len(old), ROLES.index("labelled"))))[0]


@pytest.fixture(scope="module")
def model():
    """Of 2,000 rows, the first 40 have a label."""
    return trained(Dataset.from_arrays(X[:2000], np.where(np.arange(2000) < 40, Y[:2000], -1), "ab"), "holdout")


def test_images_that_taught_a_model_do_not_score_it_in_any_order():
    x, y = np.random.default_rng(0).integers(0, 256, (12, 8, 8), np.uint8), np.arange(12) % 2
    old, new = Dataset.from_arrays(x[:10], y[:10]), Dataset.from_arrays(x[::-1].copy(), y[::-1])
    assert scored(old, new) == [0, 1]
    assert applied(trained(old), old)[:2] == ([], None)


def test_rows_that_taught_a_model_do_not_score_it_in_any_order():
    assert scored(table(range(10)), table([11, 3, 10, 0])) == [0, 2]


def test_new_rows_close_to_taught_ones_in_a_table_of_one_column_all_test():
    old, new = (Dataset.from_arrays(np.arange(40)[:, None] + shift, np.arange(40) % 2) for shift in (0, 0.02))
    assert len(scored(old, new)) == 40


def test_where_rows_repeat_by_chance_the_id_must_match_too():
    assert scored(table([0, 1] * 5), table([0, 0, 1, 1] + [0, 1] * 4)) == [1, 2, 10, 11]


@pytest.mark.parametrize("rows", [40, 300, 2000], ids=["its labels", "more labels", "every label"])
def test_a_model_file_alone_recognises_its_training_data_shuffled_and_rounded(model, rows):
    order = np.random.default_rng(1).permutation(2000)
    again = Dataset.from_arrays(X[order].round(4), np.where(order < rows, Y[order], -1), "ab")
    tested, accuracy, notes = applied(model, again)
    assert (tested, accuracy) == ([], None)
    assert "was trained on" in notes


@pytest.mark.parametrize("rows", [slice(2000, 2003), slice(2000, 2100), slice(2000, 4000), slice(100, 130)], ids=str)
def test_rows_whose_labels_are_new_to_a_model_all_test_it(model, rows):
    tested, accuracy, notes = applied(model, part(rows))
    assert (len(tested), notes) == (len(Y[rows]), "")
    assert accuracy > 0.6


def test_new_rows_below_the_training_file_test_the_model(model):
    tested, accuracy, _ = applied(model, Dataset.from_arrays(X, np.where(np.arange(4000) % 2000 < 40, Y, -1), "ab"))
    assert len(set(tested) & set(range(2000, 2040))) > 28 and accuracy > 0.8
    assert len(set(tested) - set(range(2000, 2040))) <= 10  # Those that the run held out.


def test_taught_rows_that_rounding_has_changed_do_not_pass_for_new_ones():
    old = part(slice(200))
    assert scored(old, Dataset.from_arrays(X[:200].round(3), Y[:200], "ab")) == []


def test_some_training_rows_among_new_ones_are_left_out():
    tested, accuracy, notes = applied(trained(part(slice(1000))), part(slice(800, 1800)))
    assert min(tested) >= 200 and len(tested) > 650 and accuracy > 0.95
    assert "may have taught" in notes


@pytest.mark.parametrize("values", [2, 4, 12, 30])
def test_new_rows_of_a_few_small_categories_are_not_taken_for_the_training_data(values):
    x = np.random.default_rng(0).integers(values, size=(1300, 3))
    old, new = (Dataset.from_arrays(x[rows], x[rows, 0] % 2) for rows in (slice(300), slice(300, None)))
    model = trained(old)
    assert len(applied(model, new)[0]) == 1000
    assert applied(model, old)[:2] == ([], None)


def test_trying_rows_against_a_model_file_singles_none_out(model):
    guesses = Dataset.from_arrays(np.random.default_rng(2).normal(size=(5000, 4)), np.zeros(5000, int))
    hashed = HashedRows.of(domain(guesses), np.arange(5000), model.encoder, Context(), model.training_rows.step)
    for each in (model.training_rows.taught, model.training_rows.pool):
        bits = np.unpackbits(np.frombuffer(base64.b64decode(each.bits), np.uint8))
        assert bits[hashed.contents % len(bits)].mean() > 0.09


def test_a_model_file_of_an_earlier_version_predicts_and_says_what_it_cannot_tell(model):
    old = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(model.to_bytes())) as new, zipfile.ZipFile(old, "w") as archive:
        manifest = json.loads(new.read("model.json"))
        del manifest["exact"], manifest["training_rows"]
        archive.writestr("model.json", json.dumps(manifest))
        archive.writestr("weights.safetensors", new.read("weights.safetensors"))
    _, accuracy, notes = applied(Model.from_bytes(old.getvalue()), part(slice(2000, 2100)))
    assert accuracy == applied(model, part(slice(2000, 2100)))[1]
    assert "too old" in notes


def test_any_method_that_adapts_gets_no_accuracy_on_its_source_and_no_advice_to_adapt_to_it():
    source, target = part(slice(200)), Dataset.from_arrays(X[200:400] + 9, Y[200:400], "ab")
    model = trained(source)
    adapting = type("Adapting", (AdaptationSpec, type(model.spec)), {})
    model = replace(model, spec=adapting.model_construct(**dict(model.spec), target="target"), training_rows=None)
    training = TrainingData(domain(target), np.full(200, ROLES.index("unlabelled")))
    tested, _, notes = applied(model, source, replace(training, is_input=True))
    assert not tested and "was trained on" in notes and "Adapt to it" not in notes
    tested, _, notes = applied(model, part(slice(400, 600)), training)
    assert len(tested) == 200 and "Adapt to it" in notes


def test_rows_that_a_policy_chose_test_no_model(model):
    new = part(slice(2000, 2010))
    new = replace(new, labels=replace(new.labels, chosen=np.arange(10) > 2))
    assert applied(model, new)[0] == [0, 1, 2]


@pytest.mark.parametrize(("ours", "theirs"), [(("0.0", "1.0"), ("0", "1")), (("no", "yes"), ("No.", "yes."))])
def test_classes_match_under_another_spelling(model, ours, theirs):
    model, rows = replace(model, classes=ours), slice(2000, 2100)
    assert applied(model, part(rows, theirs))[1] == applied(model, part(rows, ours))[1] > 0.8


def test_where_no_class_matches_accuracy_is_unknown(model):
    _, accuracy, notes = applied(model, part(slice(2000, 2100), ("cat", "dog")))
    assert accuracy is None
    assert "No class of this data ('cat', 'dog') is one of the model's ('a', 'b')" in notes


def test_a_model_of_exact_labels_is_scored_by_spelling():
    def exact(rows):
        return replace(part(rows), labels=Labels.of(["AA", "Aa"], Y[rows], exact=True))

    model, rows = trained(exact(slice(200))), slice(200, 300)
    assert applied(model, exact(rows))[1] > 0.9
    _, accuracy, notes = applied(model, part(rows, ("AA", "AA")))
    assert accuracy is None and "exact_labels" in notes
