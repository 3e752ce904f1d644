from dataclasses import replace

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_limits

from core.context import Context
from core.data.dataset import Dataset
from core.errors import BadData, Diverged
from core.experiment import Outcome, run_experiment
from core.features.cache import CachedDataset
from core.methods.m2 import model as m2
from core.methods.m2.objective import M2Objective
from core.methods.registry import parse_spec
from core.model import Model
from core.monitor import Stopped
from core.packing import RunRequest, pack_size, run_pack
from core.plan import RunKey, pack_key
from core.training import loop
from core.training.checkpoint import saved_step
from tests.samples import Attempt, digits

DATASET = digits(130, test_rows=30)
DOMAIN = CachedDataset.over(DATASET)
SHARED = {
    "dataset": "digits",
    "clusters": {"per_class": 1, "features": "pixels"},
    "labels": {"policy": "stratified", "budget": 20},
}
M2 = {"method": "m2", "epochs": 2, "batch_size": 25, "precision": "float32", "class_shares": "uniform"}
CELLS = [{"prior": "cauchy", "divergence": "pearson"}, {"alpha": 3.0}, {"prior": "cauchy", "divergence": "gan"}]


def resolved(**fields):
    return parse_spec(SHARED | fields).resolved(DATASET.summary())


def members(*attempts, **fields):
    """A run of each cell, with a seed of its own."""
    attempts = attempts or [Attempt() for _ in CELLS]
    return [
        RunRequest(resolved(**M2 | cell | fields), RunKey(seed), Context(seed, monitor=attempt))
        for seed, (cell, attempt) in enumerate(zip(CELLS, attempts, strict=True))
    ]


def endings(pack):
    ended = sorted(run_pack(pack, DOMAIN, None), key=lambda pair: pair[0])
    assert [index for index, _ in ended] == list(range(len(pack)))
    return [ending for _, ending in ended]


def alone(member):
    return run_experiment(member.spec, member.key, DOMAIN, None, member.context)


def assert_match(member, outcome, other_member, other_outcome):
    """The same weights and the same history, to rounding."""
    weights, others = (Model.from_bytes(each.model_file).weights for each in (outcome, other_outcome))
    assert all(np.abs(weights[name] - others[name]).mean() < 1e-5 for name in others)
    for point, other in zip(member.context.monitor.history, other_member.context.monitor.history, strict=True):
        assert point.values == pytest.approx(other.values, rel=1e-3, abs=1e-4)


@pytest.fixture(scope="module")
def undisturbed():
    pack = members()
    return list(zip(pack, endings(pack), strict=True))


@pytest.fixture
def sizes(monkeypatch):
    """The number of runs in each model that is built."""
    sizes, build = [], m2.M2Objective
    monkeypatch.setattr(m2, "M2Objective", lambda runs: sizes.append(len(runs)) or build(runs))
    return sizes


def test_only_specs_that_differ_in_free_fields_share_a_key():
    assert len({pack_key(member.spec) for member in members()}) == 1
    others = [{}, {"latent_size": 3}, {"binarize": True}, {"balance": 0.0}, {"learning_rate": 0.5}]
    assert len({pack_key(resolved(**M2 | fields)) for fields in others}) == len(others)
    assert pack_key(resolved(method="propagation")) is pack_key(resolved(method="supervised", model="mlp")) is None


def test_a_cpu_takes_one_run_at_a_time():
    assert pack_size(torch.device("cpu")) == 1


@pytest.mark.parametrize("fields", [{"binarize": True}, {"recipe": "paper"}], ids=["tuned", "paper"])
def test_a_packed_run_matches_the_same_run_alone(fields, sizes):
    pack = members(**fields)
    for packed, outcome, single in zip(pack, endings(pack), members(**fields), strict=True):
        assert_match(packed, outcome, single, alone(single))
    assert sizes == [3, 1, 1, 1]


def test_a_single_member_of_any_method_gives_what_run_experiment_gives():
    member = RunRequest(resolved(method="supervised"), RunKey(), Context())
    assert endings([member])[0].model_file == alone(member).model_file


def test_a_run_gives_the_same_numbers_on_one_thread_and_on_three(monkeypatch):
    monkeypatch.setattr(loop, "_STEPS_WORTH_THREADS", 0)
    # Of MNIST's size: smaller tensors are not shared out among threads.
    images = np.random.default_rng(0).integers(0, 256, (330, 28, 28), np.uint8)
    dataset = Dataset.from_arrays(images, np.arange(330) % 10, in_test=np.arange(330) >= 320)
    fields = {"method": "m2", "recipe": "paper", "epochs": 1, "precision": "float32"}
    spec, before, files = parse_spec(SHARED | fields).resolved(dataset.summary()), torch.get_num_threads(), set()
    for threads in (1, 3):
        with threadpool_limits(threads):
            torch.set_num_threads(threads)
            [(_, outcome)] = run_pack([RunRequest(spec, RunKey(), Context())], CachedDataset.over(dataset), None)
        files.add((outcome.model_file, outcome.predictions.scores.tobytes()))
    torch.set_num_threads(before)
    assert len(files) == 1


def test_a_cancelled_run_and_a_diverged_one_leave_the_third_untouched(undisturbed, sizes):
    pack = members(Attempt(steps=2), Attempt(), Attempt())
    pack[1] = replace(pack[1], spec=pack[1].spec.replace(beta=1e39))
    cancelled, diverged, outcome = endings(pack)
    assert (type(cancelled), type(diverged), sizes) == (Stopped, Diverged, [3])
    assert outcome.model_file == undisturbed[2][1].model_file
    assert pack[2].context.monitor.history == undisturbed[2][0].context.monitor.history
    assert [len(member.context.monitor.history) for member in pack] == [2, 0, 8]


def test_a_run_that_cannot_be_prepared_fails_alone():
    class Refused(Attempt):
        def enter(self, stage):
            raise BadData

    pack = members(Refused(), Attempt(), Attempt())
    assert [type(ending) for ending in endings(pack)] == [BadData, Outcome, Outcome]


def test_a_checkpoint_made_in_a_pack_resumes_alone(undisturbed):
    first = [Attempt(steps=3) for _ in CELLS]
    assert {type(ending) for ending in endings(members(*first))} == {Stopped}
    for member, expected in zip(members(*(Attempt(each.checkpoint) for each in first)), undisturbed, strict=True):
        assert_match(member, alone(member), *expected)
        assert len(member.context.monitor.fractions) == 5


def test_checkpoints_made_alone_resume_in_a_pack_with_those_of_their_step(undisturbed, sizes):
    first = [Attempt(steps=steps) for steps in (3, 5, 3)]
    for member in members(*first):
        with pytest.raises(Stopped):
            alone(member)
    pack = members(*(Attempt(each.checkpoint) for each in first))
    for member, outcome, expected in zip(pack, endings(pack), undisturbed, strict=True):
        assert_match(member, outcome, *expected)
    assert sizes[3:] == [2, 1]


def test_all_runs_save_when_one_stops_so_that_they_can_resume_together(sizes):
    first = [Attempt(steps=3), Attempt(), Attempt()]
    endings(members(*first))
    pack = members(*(Attempt(each.checkpoint) for each in first))
    endings(pack)
    assert sizes == [3, 3]
    assert {len(member.context.monitor.fractions) for member in pack} == {5}


def test_a_stop_that_reaches_the_runs_one_by_one_leaves_them_at_one_step():
    class Later(Attempt):
        def save_checkpoint(self, state):
            super().save_checkpoint(state)
            self.steps = len(self.fractions) + 1

    first = [Attempt(steps=3), Later(), Later()]
    assert {type(ending) for ending in endings(members(*first))} == {Stopped}
    assert [saved_step(each) for each in first] == [3, 3, 3]


def test_a_pack_that_is_slow_to_save_still_spends_its_time_training(monkeypatch):
    clock, saves = [0.0], []

    class Slow(Attempt):
        def progress(self, fraction):
            clock[0] += 1

        def checkpoint_due(self):
            return True

        def save_checkpoint(self, state):
            clock[0] += 0.5
            saves.append(state)

    monkeypatch.setattr(loop, "monotonic", lambda: clock[0])
    endings(members(*(Slow() for _ in CELLS)))
    assert len(saves) == 2 * len(CELLS)  # of 8 steps


def test_a_pack_starts_again_if_a_checkpoint_has_vanished_since_it_was_formed(undisturbed):
    class Once(Attempt):
        def load_checkpoint(self):
            saved, self.checkpoint = self.checkpoint, None
            return saved

    first = [Attempt(steps=3) for _ in CELLS]
    endings(members(*first))
    pack = members(Once(first[0].checkpoint), *(Attempt(each.checkpoint) for each in first[1:]))
    assert [each.model_file for each in endings(pack)] == [outcome.model_file for _, outcome in undisturbed]


def test_runs_with_other_pools_train_apart(sizes):
    pack = members(split={"policy": "holdout"})
    pack[2] = replace(pack[2], key=RunKey(0), context=Context(0))
    assert len({ending.report.split_hash for ending in endings(pack)}) == 2
    assert sizes == [2, 1]


def test_a_pack_that_runs_out_of_memory_is_halved_until_it_fits(undisturbed, sizes, monkeypatch):
    losses = M2Objective.losses

    def cramped(self, rows, noise, done):
        if len(rows[0]) > 1 and done > 0.3:
            raise torch.OutOfMemoryError
        return losses(self, rows, noise, done)

    monkeypatch.setattr(M2Objective, "losses", cramped)
    pack = members()
    for member, outcome, expected in zip(pack, endings(pack), undisturbed, strict=True):
        assert_match(member, outcome, *expected)
    assert sizes == [3, 1, 2, 1, 1]


def test_a_run_that_does_not_fit_alone_fails(monkeypatch):
    def full(runs):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(m2, "M2Objective", full)
    assert {type(ending) for ending in endings(members())} == {torch.OutOfMemoryError}
