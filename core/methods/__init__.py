"""What a method is. Each has a folder, whose `__init__.py` holds its spec and its `Method` record.

The API reads specs, so neither that module nor this one may import torch.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from core.arrays import Array, Floats, Ints, Mask, Weights
from core.data.labels import UNLABELLED
from core.specs.diagnostics import Diagnostics
from core.specs.experiment import ExperimentSpec
from core.specs.features import FeatureName

if TYPE_CHECKING:
    import torch

    from core.context import Context

Controls = dict[str, Weights]
_Spec = TypeVar("_Spec")


@dataclass(frozen=True)
class TrainingSet:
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


@dataclass(frozen=True)
class PackedRun(Generic[_Spec]):
    """The arguments of `train`, for one run of a pack."""

    train_set: TrainingSet
    spec: _Spec
    context: "Context"


@dataclass(frozen=True)
class Trained:
    weights: Weights
    controls: Controls = field(default_factory=dict)
    """Models that were trained beside it, only to judge it."""


@dataclass(frozen=True)
class Method:
    """A package adds one under the entry points `fewlabel.methods`."""

    spec: type[ExperimentSpec]
    """It adapts if this is an `AdaptationSpec`, and packs if this has fields that are `free_in_pack`."""
    module: str
    """Imported when first needed. It defines `predict`, `train` or `adapt`, and any other function below."""

    @property
    def name(self) -> str:
        return self.spec.model_fields["method"].default

    def train(self, train_set: TrainingSet, spec: ExperimentSpec, context: "Context") -> Weights:
        """Fit a resolved spec. All randomness comes from `context.seed`."""
        return import_module(self.module).train(train_set, spec, context)

    def adapt(self, train_set: TrainingSet, spec: ExperimentSpec, context: "Context") -> Trained:
        """Fit to `train_set.target` too. Among the controls are `source_only`, and perhaps `reverse`."""
        return import_module(self.module).adapt(train_set, spec, context)

    def train_pack(self, runs: Sequence[PackedRun[Any]]) -> Iterator[tuple[int, Weights | Exception]]:
        """Train runs with one pack key, one pool and equally many labels and classes. Yields how each one ends."""
        return import_module(self.module).train_pack(runs)

    def predict(self, weights: Weights, spec: ExperimentSpec, x: Array, device: "torch.device") -> Floats:
        """[N, classes] scores that sum to 1. A row's scores do not depend on the other rows."""
        return import_module(self.module).predict(weights, spec, x, device)

    def embed(self, weights: Weights, spec: ExperimentSpec, x: Array, device: "torch.device") -> Array:
        """[N, ...] the rows as an adapting model sees them; by default as they are."""
        embed = getattr(import_module(self.module), "embed", None)
        return embed(weights, spec, x, device) if embed else x

    def diagnose(
        self, trained: Trained, train_set: TrainingSet, classes: Sequence[str], spec: ExperimentSpec, context: "Context"
    ) -> Diagnostics:
        """The method's own pictures for the report; by default none."""
        diagnose = getattr(import_module(self.module), "diagnose", None)
        return diagnose(trained, train_set, classes, spec, context) if diagnose else Diagnostics()
