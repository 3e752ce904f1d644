"""These need only `core` and a GPU: `python -m pytest --noconftest tests/core/test_gpu.py`."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

from core.context import Context
from core.errors import Diverged
from core.methods import Problem, Run, dann, m2, method_named
from core.methods.m2.divergences import DIVERGENCES
from core.methods.m2.priors import PRIORS
from core.monitor import Monitor, Stopped
from core.specs.dataset import Census, Layout, Summary
from core.specs.methods.dann import DannSpec
from core.specs.methods.m2 import M2Spec
from core.specs.methods.supervised import SupervisedSpec
from core.training.noise import Noise, step_keys

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

CPU, GPU = torch.device("cpu"), torch.device("cuda")
DIGITS = load_digits()
LABELLED = np.arange(len(DIGITS.target)) < 100
INPUTS = {"pixels": (DIGITS.images[..., None] * 15).astype(np.uint8), "columns": DIGITS.data.astype(np.float32)}


def problem(features="pixels"):
    return Problem(INPUTS[features], np.where(LABELLED, DIGITS.target, -1), LABELLED, features)


def resolved(method=M2Spec, features="pixels", **fields):
    rows = len(LABELLED)
    data = Summary(layout=Layout(kind="table", rows=rows), census=Census(classes={"0": 50, "1": 50}))
    return method(dataset="digits", features=features, **fields).method_defaults(data, rows)


def losses(monitor):
    return [point.values["loss"] for point in monitor.history]


def test_noise_is_the_same_as_on_the_cpu():
    keys = step_keys([0, 1], 1)[0]
    assert torch.equal(Noise(keys.to(GPU)).uniform(1000).cpu(), Noise(keys).uniform(1000))


@pytest.mark.parametrize("features", INPUTS)
@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_captured_steps_give_the_losses_of_the_cpu(recipe, features):
    spec = resolved(features=features, recipe=recipe, epochs=2, batch_size=256, precision="float32")
    on_cpu, on_gpu = Context(device=CPU), Context(device=GPU)
    m2.train(problem(features), spec, on_cpu)
    m2.train(problem(features), spec, on_gpu)
    assert losses(on_gpu.monitor) == pytest.approx(losses(on_cpu.monitor), rel=1e-2)


@pytest.mark.parametrize("spec", [resolved(), resolved(SupervisedSpec, model="mlp")], ids=["m2", "mlp"])
def test_the_defaults_learn_digits(spec):
    method = method_named(spec.method)
    scores = method.predict(method.train(problem(), spec, Context(device=GPU)), spec, INPUTS["pixels"], GPU)
    assert np.mean(scores.argmax(1) == DIGITS.target) > 0.8


def test_all_77_pairs_train_in_one_graph():
    pairs = product(PRIORS, DIVERGENCES)
    runs = [Run(problem(), resolved(prior=p, divergence=d, epochs=5, binarize=True), Context(0, GPU)) for p, d in pairs]
    assert [type(ending) for _, ending in m2.train_pack(runs)] == [dict] * 77
    assert all(losses(run.context.monitor)[-1] < losses(run.context.monitor)[0] for run in runs)


@pytest.mark.parametrize("features", INPUTS)
@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_dann_trains_and_predicts_as_on_the_cpu(recipe, features):
    fields = {"recipe": recipe, "epochs": 6, "precision": "float32", "reverse_validation": True}
    spec, x = resolved(DannSpec, features, target="other", **fields), INPUTS[features]
    shifted = replace(problem(features), target=x[-200:] // 2)
    on_cpu, on_gpu = Context(device=CPU), Context(device=GPU)
    _, weights = (dann.train(shifted, spec, context) for context in (on_cpu, on_gpu))
    for expected, point in zip(on_cpu.monitor.history[:20], on_gpu.monitor.history, strict=False):
        assert point.values == pytest.approx(expected.values, abs=0.05)
    assert dann.predict(weights, spec, x, GPU) == pytest.approx(dann.predict(weights, spec, x, CPU), abs=1e-4)


class StopsHalfway(Monitor):
    checkpoint = None

    def checkpoint_due(self):
        return True

    def save_checkpoint(self, state):
        self.checkpoint = state

    def progress(self, fraction):
        if fraction > 0.5:
            raise Stopped


@pytest.mark.parametrize(("before", "after"), [(GPU, GPU), (GPU, CPU), (CPU, GPU)], ids=str)
def test_a_run_resumes_on_either_device(before, after):
    spec, whole, first, second = resolved(epochs=3, precision="float32"), Monitor(), StopsHalfway(), Monitor()
    m2.train(problem(), spec, Context(0, GPU, whole))
    with pytest.raises(Stopped):
        m2.train(problem(), spec, Context(0, before, first))
    second.load_checkpoint = lambda: first.checkpoint
    m2.train(problem(), spec, Context(0, after, second))
    assert second.history[: len(first.history)] == first.history
    assert losses(second) == pytest.approx(losses(whole), rel=1e-2)


def test_a_loss_that_stops_being_finite_is_noticed():
    with pytest.raises(Diverged):
        m2.train(problem("columns"), resolved(features="columns", learning_rate=1e6), Context(device=GPU))
