from itertools import cycle, product

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits, load_wine
from torch.utils._python_dispatch import TorchDispatchMode

from core.context import Context
from core.data.dataset import Dataset
from core.errors import BadSpec
from core.methods import PackedRun, TrainingSet
from core.methods.logistic import fit_logistic, predict_logistic
from core.methods.m2 import model as m2
from core.methods.m2.divergences import DIVERGENCES
from core.methods.m2.objective import M2Objective
from core.methods.m2.priors import PRIORS
from core.methods.registry import parse_spec
from core.specs.dataset import ImageShape, LabelCounts, Schema, Summary
from core.training.noise import Noise, step_keys

CPU = torch.device("cpu")
DIGITS = (load_digits().images[..., None] * 15).astype(np.uint8), load_digits().target
WINE = load_wine().data.astype(np.float32), load_wine().target
MNIST = Summary(
    layout=Schema(kind="images", rows=70_000, image=ImageShape(height=28, width=28, channels=1)),
    label_counts=LabelCounts(classes=dict.fromkeys("0123456789", 7000), test_rows=10_000),
)


def resolved(data, **fields):
    return parse_spec({"dataset": "data", "method": "m2"} | fields).resolved(data)


def run(data, per_class, seed=0, **fields):
    x, y = data
    hidden = np.full_like(y, -1)
    for label in np.unique(y):
        hidden[np.random.default_rng(seed).permutation(np.flatnonzero(y == label))[:per_class]] = label
    labels = {"policy": "stratified", "budget": int((hidden >= 0).sum())}
    spec = resolved(Dataset.from_arrays(x, y).summary(), labels=labels, **fields)
    return PackedRun(TrainingSet(x, hidden, np.zeros(len(y), bool), spec.features), spec, Context(seed))


@pytest.mark.parametrize(("data", "per_class", "epochs"), [(DIGITS, 5, 50), (WINE, 2, 100)], ids=["digits", "wine"])
def test_unlabelled_rows_lift_m2_over_the_baseline(data, per_class, epochs):
    (x, y), one = data, run(data, per_class, epochs=epochs)
    weights = m2.train(one.train_set, one.spec, Context())
    scores, baseline = m2.predict(weights, one.spec, x, CPU), predict_logistic(fit_logistic(one.train_set), x)
    assert np.mean(scores.argmax(1) == y) > np.mean(baseline.argmax(1) == y) + 0.02
    assert scores.sum(1) == pytest.approx(1)
    assert m2.predict(weights, one.spec, x[7:8], CPU) == pytest.approx(scores[7:8], abs=1e-12)


def test_the_class_prior_finds_the_shares_that_stratified_labels_hide():
    y = np.repeat([0, 1, 2], [300, 60, 15])
    x = (np.random.default_rng(0).normal(size=(len(y), 3)) + 6 * np.eye(3)[y]).astype(np.float32)
    one = run((x, y), 3, epochs=40, batch_size=48)
    weights = m2.train(one.train_set, one.spec, Context())
    assert weights["class_prior.shares"] == pytest.approx([0.8, 0.16, 0.04], abs=0.15)
    assert np.mean(m2.predict(weights, one.spec, x, CPU).argmax(1) == y) > 0.98


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_all_77_pairs_train_to_finite_weights(recipe):
    fields = {"recipe": recipe, "epochs": 1, "batch_size": 32, "labelled_batch_size": 4, "class_shares": "uniform"}
    runs = [run(WINE, 3, prior=p, divergence=d, **fields) for p, d in product(PRIORS, DIVERGENCES)]
    trained = dict(m2.train_pack(runs)).values()
    assert all(np.isfinite(array).all() for weights in trained for array in weights.values())
    assert len({weights["encoder.output.weight"].tobytes() for weights in trained}) == 77


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_no_loss_needs_the_host_so_that_each_can_be_captured(recipe):
    class Kernels(TorchDispatchMode):
        def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
            waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(kernel.tags)
            assert not waits and kernel is not torch.ops.aten.lift_fresh.default, kernel
            return kernel(*args, **(kwargs or {}))

    data, pairs = (DIGITS[0][:40], DIGITS[1][:40]), zip(cycle(PRIORS), DIVERGENCES)
    objective = M2Objective([run(data, 1, recipe=recipe, binarize=True, prior=p, divergence=d) for p, d in pairs])
    rows, keys = [each.at(0) for each in objective.batches], step_keys(range(len(DIVERGENCES)), 1)[0]
    objective.losses(rows, Noise(keys), torch.ones(()))  # as before a capture, so that lazy tables exist
    with Kernels():
        objective.losses(rows, Noise(keys), torch.ones(()))["loss"].sum().backward()


def test_the_networks_have_the_papers_sizes():
    images = np.random.default_rng(0).integers(0, 256, (20, 28, 28, 1), np.uint8)
    one = run((images, np.arange(20) % 10), 1, recipe="paper", epochs=1)
    shapes = {name: array.shape for name, array in m2.train(one.train_set, one.spec, Context()).items()}
    assert [shape for name, shape in shapes.items() if name.endswith(("weight", "label"))] == [
        *[(784, 256), (256, 10)],
        *[(10, 256), (784, 256), (256, 128), (128, 64)],
        *[(42, 128), (128, 256), (256, 784)],
    ]


def test_the_paper_recipe_resolves_to_the_papers_settings_and_yields_to_a_given_field():
    spec = resolved(MNIST, recipe="paper", labels={"policy": "stratified", "budget": 100}, beta=0.0)
    assert (spec.epochs, spec.batch_size, spec.alpha, spec.min_variance, spec.beta) == (100, 64, 46.9, 1, 0)


@pytest.mark.parametrize(("recipe", "divergence"), list(product(["tuned", "paper"], DIVERGENCES)))
def test_a_resolved_spec_is_complete_and_valid(recipe, divergence):
    spec = resolved(MNIST, recipe=recipe, divergence=divergence)
    assert {name for name, value in spec if value is None} == {"name", "grid"}
    assert parse_spec(spec.model_dump()).resolved(MNIST) == spec


@pytest.mark.parametrize(
    ("field", "fields"),
    [
        ("binarize", {"binarize": True, "features": "hog"}),
        ("warp", {"warp": 1.0, "features": "hog"}),
        ("min_variance", {"min_variance": 0.5, "divergence": "pearson"}),
        ("min_variance", {"min_variance": 1.8, "divergence": "neyman"}),
    ],
)
def test_settings_that_cannot_work_together_are_refused(field, fields):
    with pytest.raises(BadSpec) as refusal:
        resolved(MNIST, **fields)
    assert refusal.value.field == field
