"""The measurements of `benchmarks.speed`. Each takes the data's root and a device, and runs in a process of its own."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import mnist, textbook
from core.context import Context
from core.methods.m2 import model as m2
from core.methods.m2.objective import M2Objective
from core.monitor import Monitor, Stopped
from core.training.noise import Noise, step_keys

_WARM_UP_STEPS, _SECONDS = 10, 3.0


def _now(device: torch.device) -> float:
    """The time at which `device` has done all that it was given."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return perf_counter()


class _Stopwatch(Monitor):
    """Lets training warm up, times its steps for a few seconds, and stops it."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self._device, self._steps, self._started = device, -_WARM_UP_STEPS, 0.0
        self.steps_a_second = 0.0

    def progress(self, fraction: float) -> None:
        self._steps += 1
        if self._steps == 0:
            self._started = _now(self._device)
        elif self._steps > 0 and (fraction == 1 or perf_counter() - self._started > _SECONDS):
            self.steps_a_second = self._steps / (_now(self._device) - self._started)
            raise Stopped


def baseline_rate(root: Path, device: torch.device) -> float:
    """Rows of the pool a second."""
    run, watch = mnist.load(root).run(Context(), recipe="paper"), _Stopwatch(device)
    assert run.spec.alpha
    x, y, labelled = (
        torch.tensor(each, device=device) for each in (run.train_set.x, run.train_set.y, run.train_set.labelled)
    )
    with suppress(Stopped):
        for _ in textbook.steps(x.flatten(1) / 255, y, labelled, run.spec.alpha):
            watch.progress(0)
    return watch.steps_a_second * textbook.BATCH


def pack_rate(root: Path, device: torch.device, cells: Sequence[dict[str, Any]]) -> float:
    """Rows of the pool a second, summed over a pack with a run for each of `cells`."""
    watch = _Stopwatch(device)
    monitors = [watch, *(Monitor() for _ in cells[1:])]
    runs = [mnist.load(root).run(Context(0, device, each), **cell) for each, cell in zip(monitors, cells, strict=True)]
    ending = next(ending for index, ending in m2.train_pack(runs) if index == 0)
    assert isinstance(ending, Stopped) and runs[0].spec.batch_size, ending
    return watch.steps_a_second * runs[0].spec.batch_size * len(runs)


def tuned_run(root: Path, device: torch.device, seed: int, epochs: int, held_out: bool) -> tuple[float, float]:
    """The seconds that a whole training takes, set-up included, and its accuracy."""
    data = mnist.load(root, held_out=held_out)
    run, started = data.run(Context(seed, device), epochs=epochs), _now(device)
    weights = m2.train(run.train_set, run.spec, run.context)
    return _now(device) - started, data.accuracy(run, weights)


def matrix_rate(device: torch.device, dtype: torch.dtype) -> float:
    """Floating-point operations a second in the fastest of several large square products."""
    side = 8192 if device.type == "cuda" else 2048
    matrix, seconds = torch.randn(side, side, device=device).to(dtype), []
    for _ in range(10):
        started = _now(device)
        torch.mm(matrix, matrix)
        seconds.append(_now(device) - started)
    return 2 * side**3 / min(seconds)


def operations_per_row(root: Path, recipe: str) -> float:
    """Floating-point operations in the products of a step, forwards and backwards, for each row of the pool."""
    objective = M2Objective([mnist.load(root).run(Context(), recipe=recipe)])
    rows = [batches.at(0) for batches in objective.batches]
    with FlopCounterMode(display=False) as counter:
        objective.losses(rows, Noise(step_keys([0], 1)[0]), torch.zeros(()))["loss"].sum().backward()
    return counter.get_total_flops() / rows[0].numel()
