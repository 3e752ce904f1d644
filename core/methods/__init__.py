"""The learners. The module or package named after a spec's `method` provides `train` and `predict`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Generic, Protocol, TypeVar, cast

import numpy as np
import torch

from core.arrays import Array, Floats, Ints, Mask
from core.context import Context
from core.data.labels import UNLABELLED
from core.specs.features import FeatureName

Weights = dict[str, Array]
_Spec = TypeVar("_Spec")


@dataclass(frozen=True)
class Problem:
    """All that a method is given. It holds no test row and no hidden label."""

    x: Array
    """The training pool: uint8 [N, H, W, C] for `pixels`, else finite float32 [N, D]."""
    y: Ints
    """[N] class index, or UNLABELLED. There are at least two classes, and each has a labelled row."""
    sampled: Mask
    """[N] labelled rows that no policy picked by class or by features: only they hint at class shares."""
    features: FeatureName
    target: Array | None = None
    """For adaptation: the training part of another domain, in the form of `x`. Its labels stay behind."""
    stratified: bool = False
    """Whether the labels were drawn class by class. Otherwise those that are not `sampled` were chosen by features."""
    embedding: bool = False
    """Whether the table's columns are taken for one embedding."""

    @property
    def classes(self) -> int:
        return int(self.y.max()) + 1

    @property
    def labelled(self) -> Ints:
        return np.flatnonzero(self.y != UNLABELLED)

    @property
    def tabular(self) -> bool:
        """Whether each column means something of its own. Otherwise it is the distance between rows that does."""
        return self.features == "columns" and not self.embedding


class Method(Protocol):
    def train(self, problem: Problem, spec: Any, context: Context) -> Weights:
        """Fit a resolved spec. All randomness comes from `context.seed`."""

    def predict(self, weights: Weights, spec: Any, x: Array, device: torch.device) -> Floats:
        """[N, classes] scores that sum to 1. A row's scores do not depend on the other rows."""


@dataclass(frozen=True)
class Run(Generic[_Spec]):
    """The arguments of `train`, for one run of a pack."""

    problem: Problem
    spec: _Spec
    context: Context


class PackingMethod(Method, Protocol):
    """A method whose spec has fields that are `free_in_pack`."""

    def train_pack(self, runs: Sequence[Run[Any]]) -> Iterator[tuple[int, Weights | Exception]]:
        """Train runs with one pack key, one pool and equally many labels and classes. Yields each one's ending."""


def method_named(name: str) -> Method:
    return cast(Method, import_module(f"{__name__}.{name}"))
