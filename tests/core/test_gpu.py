"""These need only `core` and a GPU: `python -m pytest --noconftest tests/core/test_gpu.py`."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

from core.context import Context
from core.errors import Diverged
from core.experiment import Outcome
from core.features.cache import CachedDataset
from core.features.encoder import features_of
from core.features.scaling import flat
from core.methods import PackedRun, TrainingSet
from core.methods.dann import DannSpec
from core.methods.dann import model as dann
from core.methods.fixmatch import FixMatchSpec
from core.methods.m2 import M2Spec
from core.methods.m2 import model as m2
from core.methods.m2.divergences import DIVERGENCES
from core.methods.m2.priors import PRIORS
from core.methods.registry import METHODS
from core.methods.supervised import SupervisedSpec
from core.monitor import Monitor, Stopped
from core.packing import RunRequest, run_pack
from core.plan import RunKey
from core.specs.dataset import LabelCounts, Schema, Summary
from core.specs.features import extractors
from core.training.noise import Noise, step_keys
from tests.samples import Attempt, digits

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

CPU, GPU = torch.device("cpu"), torch.device("cuda")
DIGITS = load_digits()
LABELLED = np.arange(len(DIGITS.target)) < 100
INPUTS = {"pixels": (DIGITS.images[..., None] * 15).astype(np.uint8), "columns": DIGITS.data.astype(np.float32)}


def train_set(features="pixels"):
    return TrainingSet(INPUTS[features], np.where(LABELLED, DIGITS.target, -1), LABELLED, features)


def resolved(method=M2Spec, features="pixels", **fields):
    rows = len(LABELLED)
    data = Summary(layout=Schema(kind="table", rows=rows), label_counts=LabelCounts(classes={"0": 50, "1": 50}))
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
    m2.train(train_set(features), spec, on_cpu)
    m2.train(train_set(features), spec, on_gpu)
    assert losses(on_gpu.monitor) == pytest.approx(losses(on_cpu.monitor), rel=1e-2)


@pytest.mark.parametrize(
    "spec",
    [resolved(), *(resolved(SupervisedSpec, model=model) for model in ("mlp", "smallnet")), resolved(FixMatchSpec)],
    ids=["m2", "mlp", "smallnet", "fixmatch"],
)
def test_the_defaults_learn_digits(spec):
    method = METHODS[spec.method]
    scores = method.predict(method.train(train_set(), spec, Context(device=GPU)), spec, INPUTS["pixels"], GPU)
    assert np.mean(scores.argmax(1) == DIGITS.target) > 0.8


def test_all_77_pairs_train_in_one_graph():
    pairs = product(PRIORS, DIVERGENCES)
    runs = [
        PackedRun(train_set(), resolved(prior=p, divergence=d, epochs=5, binarize=True), Context(0, GPU))
        for p, d in pairs
    ]
    assert [type(ending) for _, ending in m2.train_pack(runs)] == [dict] * 77
    assert all(losses(run.context.monitor)[-1] < losses(run.context.monitor)[0] for run in runs)


@pytest.mark.parametrize("features", INPUTS)
@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_dann_trains_and_predicts_as_on_the_cpu(recipe, features):
    fields = {"recipe": recipe, "epochs": 6, "precision": "float32", "reverse_validation": True}
    spec, x = resolved(DannSpec, features, target="other", **fields), INPUTS[features]
    shifted = replace(train_set(features), target=x[-200:] // 2)
    on_cpu, on_gpu = Context(device=CPU), Context(device=GPU)
    _, weights = (dann.adapt(shifted, spec, context).weights for context in (on_cpu, on_gpu))
    for expected, point in zip(on_cpu.monitor.history[:20], on_gpu.monitor.history, strict=False):
        assert point.values == pytest.approx(expected.values, abs=0.05)
    assert dann.predict(weights, spec, x, GPU) == pytest.approx(dann.predict(weights, spec, x, CPU), abs=1e-4)


@pytest.mark.parametrize(("before", "after"), [(GPU, GPU), (GPU, CPU), (CPU, GPU)], ids=str)
def test_a_run_resumes_on_either_device(before, after):
    spec, whole, first = resolved(epochs=3, precision="float32"), Monitor(), Attempt(steps=11)
    m2.train(train_set(), spec, Context(0, GPU, whole))
    with pytest.raises(Stopped):
        m2.train(train_set(), spec, Context(0, before, first))
    second = Attempt(first.checkpoint)
    m2.train(train_set(), spec, Context(0, after, second))
    assert second.history[: len(first.history)] == first.history
    assert losses(second) == pytest.approx(losses(whole), rel=1e-2)


CELLS = [{"prior": "cauchy", "divergence": "pearson"}, {"alpha": 3.0}, {"divergence": "gan"}]


def pack(*monitors):
    specs = [resolved(epochs=2, precision="float32", **cell) for cell in CELLS]
    pairs = enumerate(zip(specs, monitors or [Monitor() for _ in specs], strict=True))
    return [PackedRun(train_set(), spec, Context(seed, GPU, monitor)) for seed, (spec, monitor) in pairs]


def assert_match_alone(runs):
    for run in runs:
        alone = replace(run.context, monitor=Monitor())
        m2.train(run.train_set, run.spec, alone)
        assert losses(run.context.monitor) == pytest.approx(losses(alone.monitor), rel=1e-3)


def test_a_packed_run_matches_the_same_run_alone():
    runs = pack()
    list(m2.train_pack(runs))
    assert_match_alone(runs)


def test_a_cancelled_run_and_a_diverged_one_leave_the_third_untouched():
    runs = pack(Attempt(steps=6), Monitor(), Monitor())
    runs[1] = replace(runs[1], spec=runs[1].spec.replace(beta=1e39))
    assert {run: type(ending) for run, ending in m2.train_pack(runs)} == {0: Stopped, 1: Diverged, 2: dict}
    assert_match_alone(runs[2:])


def test_a_pack_resumes_from_the_checkpoints_of_its_runs():
    first = [Attempt(steps=6) for _ in CELLS]
    list(m2.train_pack(pack(*first)))
    runs = pack(*(Attempt(each.checkpoint) for each in first))
    list(m2.train_pack(runs))
    assert {len(run.context.monitor.fractions) for run in runs} == {9}
    assert_match_alone(runs)


def test_a_pack_too_large_for_the_memory_still_finishes():
    dataset = digits(600, test_rows=100)
    spec = M2Spec(dataset="digits", epochs=8, batch_size=500).resolved(dataset.summary())

    def peak_memory():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        members = [RunRequest(spec, RunKey(seed), Context(seed, GPU)) for seed in range(32)]
        endings = run_pack(members, CachedDataset.over(dataset), None)
        assert [type(ending) for _, ending in endings] == [Outcome] * len(members)
        return torch.cuda.max_memory_reserved()

    needed = peak_memory()
    torch.cuda.empty_cache()
    cramped = (needed + torch.cuda.memory_reserved()) / 2
    failures = torch.cuda.memory_stats()["num_ooms"]
    torch.cuda.set_per_process_memory_fraction(cramped / torch.cuda.get_device_properties(GPU).total_memory)
    try:
        peak_memory()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > failures


def test_one_run_after_another_leaves_no_more_on_the_gpu_than_the_first():
    dataset, held = digits(600, test_rows=100), []
    spec = M2Spec(dataset="digits", epochs=4).resolved(dataset.summary())
    for _ in range(3):
        list(run_pack([RunRequest(spec, RunKey(), Context(0, GPU))], CachedDataset.over(dataset), None))
        held.append(torch.cuda.memory_allocated())
    assert held[-1] <= held[0]


def test_a_loss_that_stops_being_finite_is_noticed():
    with pytest.raises(Diverged):
        m2.train(train_set("columns"), resolved(features="columns", learning_rate=1e6), Context(device=GPU))


@pytest.mark.parametrize("name", extractors())
def test_an_extractor_gives_the_features_of_the_cpu(name, monkeypatch):
    timm = pytest.importorskip("timm")
    create = timm.create_model

    def untrained(model, pretrained, pretrained_cfg_overlay, **options):
        torch.manual_seed(0)
        return create(model, **options)

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: "no weights are needed")
    monkeypatch.setattr(timm, "create_model", untrained)
    on_cpu, on_gpu = (
        flat(features_of(name, CachedDataset.over(digits(20)), np.arange(20), Context(device=device)))
        for device in (CPU, GPU)
    )
    assert torch.cosine_similarity(torch.tensor(on_cpu), torch.tensor(on_gpu)).min() > 0.99
