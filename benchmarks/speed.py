"""M2 on MNIST with 100 labels, beside a textbook baseline, on the CPU or on a GPU.

    python -m benchmarks.speed [TORCHVISION_ROOT]

It needs `core` alone, and prints Markdown tables. Run it on an idle machine.
"""

import argparse
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import product
from multiprocessing import get_context
from multiprocessing.managers import SyncManager
from pathlib import Path
from statistics import median
from threading import Barrier
from typing import TypeVar

import torch

from benchmarks import mnist, timing
from core.context import Context
from core.environment import describe, pick_device
from core.methods.m2.divergences import DIVERGENCES
from core.methods.m2.priors import PRIORS
from core.precision import has_bfloat16

PUBLISHED = 0.9139
# Chosen with --held-out: see docs/studies/speed.md.
TUNED_EPOCHS = 2
_ROUNDS, _SEEDS, _CPU_PACK = 3, 3, 8
# What a worker gives its trainer. Here the baseline gets it too.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**30)}

_Result = TypeVar("_Result")
_Rate = Callable[[], float]


def _on_threads(threads: int, measure: Callable[[], _Result], start: Barrier) -> _Result:
    torch.set_num_threads(threads)
    start.wait()
    return measure()


@dataclass(frozen=True)
class Bench:
    root: Path
    device: torch.device
    cores: int
    processes: ProcessPoolExecutor
    barriers: SyncManager

    def alone(self, measure: Callable[[], _Result]) -> _Result:
        """In one process, on all cores."""
        return self.processes.submit(_on_threads, self.cores, measure, self.barriers.Barrier(1)).result()

    def per_core(self, rate: _Rate) -> float:
        """The sum over one single-threaded process for each core."""
        start = self.barriers.Barrier(self.cores)
        rates = [self.processes.submit(_on_threads, 1, rate, start) for _ in range(self.cores)]
        return sum(each.result() for each in rates)

    def pack(self, recipe: str, runs: int = 1) -> _Rate:
        """The first `runs` cells of the grid of priors and divergences."""
        cells = [{"recipe": recipe, "prior": prior, "divergence": name} for name, prior in product(DIVERGENCES, PRIORS)]
        return partial(timing.pack_rate, self.root, self.device, cells[:runs])

    def run_rows(self, recipe: str) -> int:
        """The rows that a run of default length passes over."""
        run = mnist.load(self.root).run(Context(), recipe=recipe)
        return run.spec.epochs * len(run.train_set.x)


def _side_by_side(*rates: _Rate) -> list[float]:
    """The median of each, over rounds in which they take turns."""
    return [median(each) for each in zip(*([rate() for rate in rates] for _ in range(_ROUNDS)), strict=True)]


def _row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def _table(*columns: str) -> None:
    print()
    _row(*columns)
    _row(*["---"] * len(columns))


def compare_throughput(bench: Bench) -> float:
    """Returns the baseline's rows a second in a single run."""
    dtype = torch.bfloat16 if has_bfloat16(bench.device) else torch.float32
    peak = bench.alone(partial(timing.matrix_rate, bench.device, dtype))
    print(f"Large {dtype} products run at {peak / 1e9:,.0f} GFLOP/s.")
    operations = {recipe: timing.operations_per_row(bench.root, recipe) for recipe in ("paper", "tuned")}

    def report(title: str, recipe: str, rate: float, baseline: float) -> None:
        runs, baseline_runs = 3600 * rate / bench.run_rows(recipe), 3600 * baseline / bench.run_rows("paper")
        figures = f"{rate:,.0f}", f"{baseline:,.0f}", f"{runs:,.1f}", f"{runs / baseline_runs:.1f}x"
        _row(f"`{recipe}`, {title}", *figures, f"{rate * operations[recipe] / peak:.0%}")

    _table("", "Rows a second", "The baseline's", "Runs an hour", "Against the baseline's", "Share of matrix rate")
    textbook = partial(timing.baseline_rate, bench.root, bench.device)
    single, paper = _side_by_side(partial(bench.alone, textbook), partial(bench.alone, bench.pack("paper")))
    report("one run", "paper", paper, single)
    if bench.device.type == "cuda":
        cells = len(PRIORS) * len(DIVERGENCES)
        for recipe in ("paper", "tuned"):
            report(f"{cells} cells in one pack", recipe, bench.alone(bench.pack(recipe, cells)), single)
        return single
    grid, paper = _side_by_side(partial(bench.per_core, textbook), partial(bench.per_core, bench.pack("paper")))
    report("one run per core", "paper", paper, grid)
    report(f"{_CPU_PACK} cells in one pack", "paper", bench.alone(bench.pack("paper", _CPU_PACK)), grid)
    report("one run per core", "tuned", bench.per_core(bench.pack("tuned")), grid)
    print("\nThe packed 77-cell grid is measured on a GPU only.")
    return single


def compare_time_to_accuracy(bench: Bench, baseline_rate: float, epochs: int, held_out: bool) -> None:
    baseline = bench.run_rows("paper") / baseline_rate
    print(f"\nThe baseline's 100 epochs take {baseline:,.0f} s, extrapolated from its timed steps.")
    part = "Held-out" if held_out else "Test"
    _table(f"`tuned`, {epochs} epochs", f"{part} accuracy", f"Over {PUBLISHED:.2%}", "Seconds", "Sooner")
    for seed in range(_SEEDS):
        seconds, accuracy = bench.alone(partial(timing.tuned_run, bench.root, bench.device, seed, epochs, held_out))
        passed = "yes" if accuracy > PUBLISHED else "no"
        _row(f"seed {seed}", f"{accuracy:.2%}", passed, f"{seconds:.1f}", f"{baseline / seconds:.0f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    root = os.environ.get("FEWLABEL_DATASETS", Path.home() / ".cache" / "torchvision")
    parser.add_argument("root", type=Path, nargs="?", default=root, help="MNIST is downloaded here if it is missing")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--epochs", type=int, default=TUNED_EPOCHS, help="of the runs of `tuned` that are scored")
    parser.add_argument("--held-out", action="store_true", help="score on 5,000 training rows, to choose --epochs")
    arguments = parser.parse_args()

    device, cores, spawn = pick_device(arguments.device), torch.get_num_threads(), get_context("spawn")
    mnist.load(arguments.root)
    versions = ", ".join(f"{name} {version}" for name, version in describe(device).versions.items())
    print(f"{device}, {cores} cores; {versions}.")
    os.environ.update(_ALLOCATOR)
    with ProcessPoolExecutor(cores if device.type == "cpu" else 1, spawn) as processes, spawn.Manager() as barriers:
        bench = Bench(arguments.root, device, cores, processes, barriers)
        compare_time_to_accuracy(bench, compare_throughput(bench), arguments.epochs, arguments.held_out)


if __name__ == "__main__":
    main()
