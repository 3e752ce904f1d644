import numpy as np
import pytest
import safetensors.numpy
from sklearn.datasets import load_digits

from core.context import Context
from core.data.dataset import Dataset
from core.errors import BadSpec, Diverged
from core.methods import TrainingSet
from core.methods.registry import METHODS, parse_spec
from core.monitor import Monitor, Stopped
from tests.samples import Attempt

DIGITS = load_digits()
X, Y = (DIGITS.images[:120, ..., None] * 15).astype(np.uint8), DIGITS.target[:120]
LABELLED = np.arange(len(Y)) < 40
MLP = {"method": "supervised", "model": "mlp"}
LEARNERS = {"mlp": MLP, "m2": {"method": "m2", "binarize": True}, "m2-paper": {"method": "m2", "recipe": "paper"}}


def train(fields, monitor=None, seed=0, x=X):
    spec = parse_spec({"dataset": "digits", "epochs": 4, "batch_size": 16} | fields)
    spec = spec.resolved(Dataset.from_arrays(x, Y).summary())
    train_set = TrainingSet(x, np.where(LABELLED, Y, -1), LABELLED, spec.features)
    return METHODS[spec.method].train(train_set, spec, Context(seed, monitor=monitor or Monitor()))


def same(weights, others):
    return weights.keys() == others.keys() and all(np.array_equal(weights[k], others[k]) for k in weights)


def checkpoint_after(fields, steps, checkpoint=None):
    attempt = Attempt(checkpoint, steps)
    with pytest.raises(Stopped):
        train(fields, attempt)
    return attempt.checkpoint


@pytest.mark.parametrize("fields", LEARNERS.values(), ids=LEARNERS)
def test_a_run_resumed_twice_equals_an_uninterrupted_one(fields):
    whole, last = Attempt(), Attempt(checkpoint_after(fields, 4, checkpoint_after(fields, 3)))
    assert same(train(fields, last), train(fields, whole))
    assert last.history == whole.history
    assert last.fractions == whole.fractions[7:]


def test_a_long_run_keeps_a_short_history_that_survives_a_stop_between_points():
    fields = MLP | {"epochs": 101}
    whole, resumed = Attempt(), Attempt(checkpoint_after(fields, 100))
    assert same(train(fields, resumed), train(fields, whole))
    assert resumed.history == whole.history
    assert 50 <= len(whole.history) <= 100
    assert whole.history[-1].epoch == pytest.approx(101, abs=0.5)
    assert whole.fractions[-1] == 1


def test_a_run_stopped_on_its_last_step_resumes_to_the_same_weights():
    assert same(train(MLP, Attempt(checkpoint_after(MLP, 10))), train(MLP))


@pytest.mark.parametrize("kept", [0, 5, 200, -1])
def test_a_truncated_checkpoint_is_ignored_with_a_note(kept):
    attempt = Attempt(checkpoint_after(MLP, 3)[:kept])
    assert same(train(MLP, attempt), train(MLP))
    assert "damaged checkpoint" in attempt.notes[0]


def test_a_checkpoint_of_an_earlier_release_is_ignored_with_a_note():
    attempt = Attempt(safetensors.numpy.save({"loop/progress": np.frombuffer(b"[3,[]]", np.uint8)}))
    assert same(train(MLP, attempt), train(MLP))
    assert "outdated" in attempt.notes[0]


@pytest.mark.parametrize("fields", LEARNERS.values(), ids=LEARNERS)
def test_the_seed_alone_decides_the_weights(fields):
    weights = train(fields | {"epochs": 1}, seed=1)
    assert same(weights, train(fields | {"epochs": 1}, seed=1))
    assert not same(weights, train(fields | {"epochs": 1}, seed=2))


def test_bfloat16_changes_the_products_and_keeps_float32_weights():
    reduced, full = (train(MLP | {"precision": precision}) for precision in ("bfloat16", "float32"))
    assert not same(reduced, full)
    assert {array.dtype for array in reduced.values()} == {np.dtype(np.float32)}


def test_a_loss_that_stops_being_finite_fails_the_run_and_names_the_cure():
    monitor = Attempt()
    with pytest.raises(Diverged, match="learning_rate"):
        train({"method": "m2", "learning_rate": 1e6}, monitor, x=DIGITS.data[:120].astype(np.float32))
    assert monitor.fractions[-1] < 0.5


def test_logistic_regression_refuses_the_settings_of_a_network():
    with pytest.raises(BadSpec, match=r"epochs.*mlp"):
        train({"method": "supervised"})
