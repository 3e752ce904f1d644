"""What a CUDA graph needs of a step, checked without a GPU. On the `meta` device a tensor has no value to read."""

from contextlib import nullcontext
from importlib import import_module
from itertools import zip_longest

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from core.context import Context
from core.data.dataset import Dataset
from core.methods import PackedRun, TrainingSet
from core.methods.dann.objective import DannObjective
from core.methods.fixmatch.objective import FixMatchObjective
from core.methods.m2 import model as m2
from core.methods.m2.divergences import DIVERGENCES
from core.methods.m2.priors import PRIORS
from core.methods.registry import METHODS, parse_spec
from core.monitor import Stopped
from core.training import loop
from tests.samples import Attempt

DEVICE, STEPS = torch.device("meta"), 3
Y = np.arange(40) % 4
PIXELS = np.random.default_rng(0).integers(0, 256, (len(Y), 8, 8, 1), np.uint8)
COLUMNS = PIXELS.reshape(len(Y), -1).astype(np.float32)


class Kernels(TorchDispatchMode):
    """Lists each call with all that a graph would fix: its plain numbers, and its tensors' shapes and devices."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        # The fused optimisers work in place, and not all have a form for this device.
        result = None if "_fused_" in kernel.name() else kernel(*args, **kwargs or {})
        if kernel.namespace == "aten":
            call = tree_map_only(torch.Tensor, lambda each: (each.shape, each.device), (args, kwargs, result))
            self.calls.append((kernel, call))
        return result


@pytest.fixture
def steps(monkeypatch):
    """The calls of each step."""
    steps, update = [], loop.Training._update

    def watched(*inputs):
        with monkeypatch.context() as patch, Kernels() as kernels:
            if steps:  # The first may make lazy state.
                for name in ("tensor", "as_tensor"):
                    patch.setattr(torch, name, lambda *_, **__: pytest.fail("a step copies numbers from the host"))
            update(*inputs)
        steps.append(kernels.calls)

    monkeypatch.setattr(loop.Training, "_update", watched)
    monkeypatch.setattr(loop.Training, "_save", lambda *_: None)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(
        import_module("torch.optim.optimizer"), "_get_fused_kernels_supported_devices", lambda: [DEVICE.type]
    )
    return steps


def run(x, **fields):
    summary = Dataset.from_arrays(x, Y).summary()
    spec = parse_spec({"dataset": "sample", "epochs": 400} | fields).resolved_among(lambda *_: summary)
    return PackedRun(TrainingSet(x, Y, Y >= 0, spec.features), spec, Context(0, DEVICE, Attempt(steps=STEPS)))


def assert_can_be_replayed(steps):
    _, second, third = steps
    assert [kernel for kernel, call in second if torch.device("cpu") in tree_leaves(call)] == []
    assert second == third


@pytest.mark.parametrize(("x", "recipe"), [(PIXELS, "tuned"), (COLUMNS, "paper")], ids=["tuned", "paper"])
def test_m2_stays_on_the_device_with_every_prior_and_divergence(x, recipe, steps):
    pairs = zip_longest(PRIORS, DIVERGENCES, fillvalue="normal") if recipe == "tuned" else [("normal", "kl")]
    runs = [run(x, method="m2", recipe=recipe, binarize=x is PIXELS, prior=p, divergence=d) for p, d in pairs]
    assert {type(ending) for _, ending in m2.train_pack(runs)} == {Stopped}
    assert_can_be_replayed(steps)


@pytest.mark.parametrize("model", ["mlp", "smallnet"])
def test_a_supervised_network_stays_on_the_device(model, steps):
    each = run(PIXELS, method="supervised", model=model, warp=1, dropout=0.1, input_noise=0.1)
    with pytest.raises(Stopped):
        METHODS["supervised"].train(each.train_set, each.spec, each.context)
    assert_can_be_replayed(steps)


@pytest.mark.parametrize("sgd", [False, True])
def test_dann_stays_on_the_device(sgd, steps):
    fields = {"recipe": "paper"} if sgd else {"tint": 0.5, "clutter": 0.5, "consistency": 1}
    each = run(PIXELS, method="dann", target="other", invert=not sgd, **fields)
    with pytest.raises(Stopped):
        loop.fit(
            DannObjective(PIXELS, Y, 4, PIXELS, None, each.spec, each.context), each.spec, each.context, sgd=sgd, clip=1
        )
    assert_can_be_replayed(steps)


def test_fixmatch_stays_on_the_device(steps):
    each, start = run(PIXELS, method="fixmatch"), np.eye(4, dtype=np.float32)[Y]
    with pytest.raises(Stopped):
        loop.fit(FixMatchObjective(each.train_set, start, each.spec, each.context), each.spec, each.context)
    assert_can_be_replayed(steps)
