"""MNIST with 100 stratified labels, as runs of M2."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from torchvision.datasets import MNIST

from core.arrays import Bytes, Ints, Weights
from core.context import Context
from core.data.dataset import Dataset
from core.data.labels import UNLABELLED
from core.methods import PackedRun, TrainingSet
from core.methods.m2 import M2Spec
from core.methods.m2 import model as m2
from core.seeds import stream
from core.specs.labels import LabelSpec
from core.specs.split import SplitSpec

_PER_CLASS, _HELD_OUT = 10, 5000


@dataclass(frozen=True)
class Mnist:
    x: Bytes
    y: Ints
    x_scored: Bytes
    y_scored: Ints

    def run(self, context: Context, **fields: Any) -> PackedRun[M2Spec]:
        y, generator = np.full_like(self.y, UNLABELLED), stream(context.seed, "benchmark")
        for label in np.unique(self.y):
            y[generator.choice(np.flatnonzero(self.y == label), _PER_CLASS, replace=False)] = label
        train_set = TrainingSet(self.x, y, np.zeros(len(y), bool), "pixels")
        labels = LabelSpec(policy="stratified", budget=len(train_set.labelled))
        spec = M2Spec(dataset="mnist", split=SplitSpec(policy="none"), labels=labels, **fields)
        return PackedRun(train_set, spec.resolved(Dataset.from_arrays(self.x, self.y).summary()), context)

    def accuracy(self, run: PackedRun[M2Spec], weights: Weights) -> float:
        scores = m2.predict(weights, run.spec, self.x_scored, run.context.device)
        return float(np.mean(scores.argmax(1) == self.y_scored))


@cache
def load(root: Path, *, held_out: bool = False) -> Mnist:
    """It scores on the test part or, for choosing settings, on training rows that are `held_out`."""
    parts = [MNIST(root, train=train, download=True) for train in (True, False)]
    (x, y), test = ((part.data.numpy()[..., None], part.targets.numpy()) for part in parts)
    return Mnist(x[:-_HELD_OUT], y[:-_HELD_OUT], x[-_HELD_OUT:], y[-_HELD_OUT:]) if held_out else Mnist(x, y, *test)
