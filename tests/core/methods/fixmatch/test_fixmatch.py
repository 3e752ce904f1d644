import numpy as np
import pytest
import torch

from core.context import Context
from core.data.dataset import Dataset
from core.errors import BadSpec
from core.methods import TrainingSet
from core.methods.fixmatch.objective import FixMatchObjective
from core.methods.registry import parse_spec
from core.model import Model
from core.monitor import Monitor, Stopped
from core.training.noise import Noise, step_keys
from core.validation.metrics import scores
from tests.samples import Attempt, accuracy, blobs, digits, run

FEW = {"method": "fixmatch", "labels": {"policy": "stratified", "budget": 20}}


def resolved(dataset, **fields):
    return parse_spec({"dataset": "sample", "method": "fixmatch"} | fields).resolved(dataset.summary())


def objective(first, device="cpu", **fields):
    dataset = digits(len(first))
    y = np.where(np.arange(len(first)) < 10, dataset.labels.y, -1)
    train_set = TrainingSet(dataset.inputs.array, y, y >= 0, "pixels")
    return FixMatchObjective(train_set, first, resolved(dataset, **fields), Context(device=torch.device(device)))


def step(objective, done):
    device = objective.pool.device
    rows, keys = [batches.at(0) for batches in objective.batches], step_keys([0], 1)[0].to(device)
    return objective.losses(rows, Noise(keys), torch.tensor(done, device=device))


def test_the_network_alone_beats_the_labels_only_baseline_and_its_file_holds_no_graph():
    outcome = run(digits(900, 200), **FEW, anchor=0.0, epochs=6, warp=0.5, averaging=0.9)
    figures = scores(outcome.report.evaluation.classes)
    assert figures.accuracy > figures.baseline_accuracy + 0.05
    assert not any("graph" in name for name in Model.from_bytes(outcome.model_file).weights)


def test_a_full_anchor_gives_the_scores_of_propagation():
    anchored = run(digits(200, 40), **FEW, anchor=1.0, epochs=1)
    alone = run(digits(200, 40), labels=FEW["labels"])
    assert anchored.predictions.scores == pytest.approx(alone.predictions.scores, abs=1e-4)


def test_it_learns_from_the_labels_alone_when_told_to_start_there():
    monitor = Monitor()
    fields = {"start": "labels", "epochs": 60, "averaging": 0.9, "split": {"policy": "holdout"}}
    assert accuracy(run(blobs(), monitor=monitor, **FEW, **fields)) > 0.95
    shares = [point.values["confident_share"] for point in monitor.history]
    assert shares[0] == 0 < 0.8 < shares[-1]


def test_colour_images_of_any_shape_train():
    grey = digits(150, 30)
    images = np.repeat(grey.inputs.array, [3, 2] * 4, axis=1) * np.array([1, 0.7, 0.4])
    colour = Dataset.from_arrays(images.astype(np.uint8), grey.labels.y, in_test=grey.in_test)
    assert accuracy(run(colour, method="fixmatch", clusters={"features": "hog"}, epochs=3)) > 0.8


def test_labels_in_equal_numbers_do_not_even_out_the_classes():
    random = np.random.default_rng(0)
    y = (random.random(1000) < 0.1).astype(int)
    overlapping = Dataset.from_arrays(random.normal(size=(1000, 2)) + 2.5 * y[:, None], y)
    outcome = run(overlapping, **FEW, split={"policy": "holdout"}, epochs=8)
    assert 0.05 < outcome.predictions.scores.argmax(1).mean() < 0.2


@pytest.mark.parametrize("start", ["propagation", "labels"])
def test_a_stopped_run_goes_on_to_the_very_model_of_an_uninterrupted_one(start):
    def attempt(monitor):
        return run(digits(200, 40), monitor=monitor, **FEW, start=start, epochs=2)

    expected = attempt(whole := Attempt())
    with pytest.raises(Stopped):
        attempt(stopped := Attempt(steps=len(whole.fractions) - 4))
    assert attempt(resumed := Attempt(stopped.checkpoint)).model_file == expected.model_file
    assert (resumed.history, sum(map(bool, resumed.fractions))) == (whole.history, 4)
    assert whole.fractions == sorted(whole.fractions)


def test_a_run_can_be_stopped_before_its_network_starts():
    with pytest.raises(Stopped):
        run(digits(200, 40), monitor=(monitor := Attempt(steps=2)), **FEW)
    assert not monitor.history


def test_the_focus_is_on_the_rows_with_the_least_sure_first_scores():
    first = np.zeros((80, 10), np.float32)
    first[30:40] = -1
    assert set(objective(first).batches[1].at(0)[0].tolist()) == set(range(30, 40))


def test_the_focus_among_equally_sure_rows_is_not_on_the_top_of_the_file():
    assert objective(np.zeros((80, 10), np.float32)).batches[1].at(0).max() >= 40


def test_the_first_scores_teach_until_the_teacher_takes_over():
    sure = np.log(np.eye(10, dtype=np.float32).clip(1e-6))[np.arange(80) % 10]
    untrained = objective(sure, anchor=0.0, threshold=0.9)
    assert [step(untrained, done)["confident_share"] for done in (0.1, 0.5)] == [1, 0]


def test_the_teacher_is_a_running_mean_of_the_student():
    averaged = objective(np.zeros((80, 10), np.float32), averaging=0.75)
    torch.nn.init.ones_(averaged.student.head[-1].bias)
    step(averaged, 0.5)
    assert averaged.teacher.mean.head[-1].bias.tolist() == [0.25] * 10


def test_a_step_reads_no_value_on_the_host_so_that_it_can_be_captured():
    # Tensors on the meta device have shapes and no values.
    figures = step(objective(np.zeros((80, 10), np.float32), "meta", dropout=0.1, warp=0.0), 0.5)
    assert figures["loss"].shape == (1,)


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"warp": 1.0}, "warp"),
        ({"start": "labels", "anchor": 0.5}, "anchor"),
        ({"start": "labels", "focus": 1.0}, "focus"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(fields, field):
    with pytest.raises(BadSpec) as refusal:
        resolved(blobs(), **fields)
    assert refusal.value.field == field
