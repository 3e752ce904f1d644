"""Several runs at once. Those that can, train as one batched model; each has an ending of its own."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np
import torch

from core.arrays import Weights, one_blas_thread
from core.context import Context
from core.environment import out_of_memory
from core.experiment import Outcome, Prepared, evaluate, prepare, train
from core.features.cache import CachedDataset
from core.methods import PackedRun, Trained
from core.methods.registry import METHODS
from core.monitor import Stopped
from core.plan import RunKey, pack_key
from core.specs.experiment import ExperimentSpec
from core.training.checkpoint import saved_step

# M2 on 784 pixels needs under half of this. A pack of larger models is halved until it fits.
_BYTES_PER_RUN = 2**27
_LARGEST_PACK = 128

_Endings = Iterator[tuple[int, Outcome | Exception]]


@dataclass(frozen=True)
class RunRequest:
    """The arguments of `run_experiment` that are a run's own."""

    spec: ExperimentSpec
    key: RunKey
    context: Context


def pack_size(device: torch.device) -> int:
    """The most runs worth taking at once.

    On a CPU that is one: a run per core keeps it busy, and a pack would round a run's numbers differently.
    """
    if device.type != "cuda":
        return 1
    return max(1, min(torch.cuda.get_device_properties(device).total_memory // _BYTES_PER_RUN, _LARGEST_PACK))


def run_pack(members: Sequence[RunRequest], source: CachedDataset, target: CachedDataset | None) -> _Endings:
    """Run one member of any method, or several with one `pack_key`. Yields each one's index and ending, once."""
    # On a CPU a run that can pack gets one core or all of them, and NumPy's sums would show which.
    shares_cores = members[0].context.device.type == "cpu" and pack_key(members[0].spec)
    with one_blas_thread() if shares_cores else nullcontext():
        yield from _run(members, source, target)
    if members[0].context.device.type == "cuda":
        _free_gpu_memory()


def _run(members: Sequence[RunRequest], source: CachedDataset, target: CachedDataset | None) -> _Endings:
    steps = [saved_step(member.context.monitor) for member in members] if len(members) > 1 else [0]
    pack: dict[int, Prepared] = {}
    # In this order members that can train together are neighbours, so only one pool at a time waits in memory.
    places = [(step, each.key.kind, each.key.seed, each.key.fold) for step, each in zip(steps, members, strict=True)]
    for index in sorted(range(len(members)), key=places.__getitem__):
        member = members[index]
        try:
            run = prepare(member.spec, member.key, source, target, member.context)
        except Exception as ending:
            yield index, ending
            continue
        first = next(iter(pack), None)
        if first is not None and steps[first] == steps[index] and _alike(pack[first], run):
            run = replace(run, train_set=replace(run.train_set, x=pack[first].train_set.x))
        else:
            yield from _finish(pack)
            pack = {}
        pack[index] = run
    yield from _finish(pack)


def _alike(one: Prepared, other: Prepared) -> bool:
    sizes = {(run.train_set.classes, len(run.train_set.labelled)) for run in (one, other)}
    return len(sizes) == 1 and np.array_equal(one.train_set.x, other.train_set.x)


def _finish(pack: dict[int, Prepared]) -> _Endings:
    """Train and evaluate the runs of `pack`, one evaluation at a time."""
    for index, trained in _train(pack):
        try:
            ending = trained if isinstance(trained, Exception) else evaluate(pack[index], *trained)
        except Exception as failure:
            ending = failure
        yield index, ending


def _train(pack: dict[int, Prepared]) -> Iterator[tuple[int, tuple[Trained, float] | Exception]]:
    together, left = len(pack) > 1, dict(pack)
    try:
        for index, ending in _train_together(pack) if together else ((i, train(run)) for i, run in pack.items()):
            del left[index]
            yield index, ending
    except Exception as failure:
        if not (together and out_of_memory(failure)):
            yield from ((index, failure) for index in left)
            return
    # Outside the handler, whose traceback holds the tensors of the pack that did not fit.
    if runs := list(left.items()):
        _free_gpu_memory()
        yield from _train(dict(runs[: len(runs) // 2]))
        yield from _train(dict(runs[len(runs) // 2 :]))


def _free_gpu_memory() -> None:
    """torch keeps what a training has used, even while the worker is idle."""
    gc.collect()
    torch.cuda.empty_cache()


def _train_together(pack: dict[int, Prepared]) -> Iterator[tuple[int, tuple[Trained, float] | Exception]]:
    """A run that drops out is yielded at once; the others when the batched model has left the device."""
    started, indices = perf_counter(), list(pack)
    runs = [PackedRun(run.train_set, run.spec, run.context) for run in pack.values()]
    for run in runs:
        # A run that has to stop says so again after the first step.
        with suppress(Stopped):
            run.context.monitor.enter("train")
    weights: dict[int, Weights] = {}
    for position, ending in METHODS[runs[0].spec.method].train_pack(runs):
        if isinstance(ending, Exception):
            yield indices[position], ending
        else:
            weights[indices[position]] = ending
    seconds = (perf_counter() - started) / len(runs)
    for index in list(weights):
        yield index, (Trained(weights.pop(index)), seconds)
