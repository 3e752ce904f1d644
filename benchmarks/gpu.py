"""M2 on MNIST with 100 stratified labels, on a GPU: single runs, and the 77-cell grid as one pack.

    python -m benchmarks.gpu TORCHVISION_ROOT

It needs `core` alone, and no service.
"""

import argparse
import time
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchvision.datasets import MNIST

from core.context import Context
from core.data.dataset import Dataset
from core.data.labels import UNLABELLED
from core.methods import Problem, Run, m2
from core.methods.m2.divergences import DIVERGENCES
from core.methods.m2.priors import PRIORS
from core.seeds import stream
from core.specs.labels import LabelSpec
from core.specs.methods.m2 import M2Spec
from core.specs.split import SplitSpec

PER_CLASS = 10


class Bench:
    def __init__(self, root: Path, device: torch.device) -> None:
        train, test = (MNIST(root, train=part, download=True) for part in (True, False))
        self._x, self._y = train.data.numpy()[..., None], train.targets.numpy()
        self._x_test, self._y_test = test.data.numpy()[..., None], test.targets.numpy()
        self._summary, self._device = Dataset.from_arrays(self._x, self._y).summary(), device

    def run(self, seed: int, **fields: Any) -> Run[M2Spec]:
        y, generator = np.full_like(self._y, UNLABELLED), stream(seed, "benchmark")
        for label in np.unique(self._y):
            y[generator.choice(np.flatnonzero(self._y == label), PER_CLASS, replace=False)] = label
        labels = LabelSpec(policy="stratified", budget=int((y != UNLABELLED).sum()))
        spec = M2Spec(dataset="mnist", split=SplitSpec(policy="none"), labels=labels, **fields)
        problem = Problem(self._x, y, np.zeros(len(y), bool), "pixels")
        return Run(problem, spec.resolved(self._summary), Context(seed, self._device))

    def report(self, title: str, runs: Sequence[Run[M2Spec]]) -> None:
        """Train `runs` as one pack and print a table row. The time includes set-up and graph capture."""
        start = time.perf_counter()
        trained = [weights for _, weights in m2.train_pack(runs) if not isinstance(weights, Exception)]
        seconds, spec = time.perf_counter() - start, runs[0].spec
        scores = (m2.predict(weights, spec, self._x_test, self._device) for weights in trained)
        accuracy = np.array([np.mean(each.argmax(1) == self._y_test) for each in scores])
        print(
            f"| {title} | {spec.epochs} | {len(runs)} | {seconds:.1f} | {3600 * len(runs) / seconds:,.0f} "
            f"| {accuracy.mean():.2%} | {accuracy.min():.2%} | {accuracy.max():.2%} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="a torchvision root; MNIST is downloaded there if missing")
    parser.add_argument("--paper", action="store_true", help="add the paper recipe's 100 epochs")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        print("Skipped: there is no CUDA GPU.")
        return
    device = torch.device("cuda")
    bench = Bench(arguments.root, device)
    list(m2.train_pack([bench.run(0, epochs=1)]))  # loads CUDA's libraries

    print(f"{torch.cuda.get_device_name(device)}, torch {torch.__version__}\n")
    print("| Pack | Epochs | Runs | Seconds | Runs an hour | Mean accuracy | Lowest | Highest |")
    print("|---" * 8 + "|")
    bench.report("`tuned`, one run", [bench.run(0)])
    bench.report("`tuned`, 10 seeds", [bench.run(seed) for seed in range(10)])
    cells = [bench.run(0, prior=p, divergence=d, epochs=8) for p, d in product(PRIORS, DIVERGENCES)]
    bench.report("`tuned`, 7 priors x 11 divergences", cells)
    if arguments.paper:
        bench.report("`paper`, 5 seeds", [bench.run(seed, recipe="paper") for seed in range(5)])


if __name__ == "__main__":
    main()
