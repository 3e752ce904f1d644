"""A trial across two domains: the source's labels teach, and the target is split, predicted and scored."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from core.arrays import Array, Ints, Mask
from core.context import Context
from core.domain import Domain
from core.errors import Collapsed
from core.features.encoder import Encoder
from core.methods import Problem, Weights, dann
from core.model import Model
from core.monitor import Monitor
from core.specs.features import FeatureName
from core.specs.labels import LabelSpec
from core.specs.methods import MethodSpec
from core.specs.methods.dann import DannSpec, source_split
from core.specs.results import Adaptation, Counts
from core.validation.clusters import Clusters
from core.validation.collapse import check_classes, check_source, learnt_shares
from core.validation.distance import proxy_a_distance, sample
from core.validation.split import Split, make_split
from core.validation.trial import Controls, Trial


@dataclass(frozen=True)
class Transfer(Trial):
    """The target's trial. None of its labels is visible, and its classes are numbered as the source's."""

    teacher: Trial
    """The source's trial. Its test rows measure source accuracy."""

    @classmethod
    def between(cls, origin: Domain, target: Domain, split: Split, labels: LabelSpec, context: Context) -> Self:
        own = make_split(origin.dataset, None, source_split(origin.dataset.summary().census), context.seed, None)
        return cls(target.dataset, target.source, split, np.zeros(0, int), Trial.of(origin, own, labels, context))

    @cached_property
    def known(self) -> Ints:
        return self.teacher.known

    @cached_property
    def labels_hash(self) -> str:
        return self.teacher.labels_hash

    @property
    def counts(self) -> Counts:
        return super().counts.model_copy(update={"labelled": len(self.teacher.visible)})

    def check(self, clusters: Clusters, monitor: Monitor) -> None:
        """No label of the target trains, so none of its clusters is noted for that."""
        self.teacher.check_classes(monitor)
        self.check_split(monitor)

    def encoder(self, features: FeatureName) -> Encoder:
        return Encoder.fit(features, self.teacher.source, self.teacher.split.pool, self.source.inputs.layout)

    def problem(self, encoder: Encoder, spec: LabelSpec, context: Context) -> Problem:
        target = encoder.encode(self.source, self.split.pool, context)
        return replace(self.teacher.problem(encoder, spec, context), target=target)

    def train(self, problem: Problem, spec: MethodSpec, context: Context) -> tuple[Weights, Controls]:
        assert isinstance(spec, DannSpec)
        return dann.train_with_controls(problem, spec, context)

    def review(
        self, problem: Problem, model: Model, controls: Controls, answers: Ints, context: Context
    ) -> tuple[Ints, Adaptation]:
        """The source-only answers on the test rows, and the figures that need no target label. Raises Collapsed."""
        spec, device, teacher = model.spec, context.device, self.teacher
        assert isinstance(spec, DannSpec) and problem.target is not None
        source, target = (x[sample(np.arange(len(x)))] for x in (problem.x, problem.target))
        held_out = model.encoder.encode(teacher.source, teacher.split.test, context)

        def classify(weights: Weights, x: Array) -> Ints:
            return dann.predict(weights, spec, x, device).argmax(1) if len(x) else np.zeros(0, int)

        def hits(weights: Weights) -> Mask:
            return self.known[classify(weights, held_out)] == teacher.dataset.labels.y[teacher.split.test]

        def distance(weights: Weights) -> float | None:
            return proxy_a_distance(*(dann.embed(weights, spec, x, device) for x in (source, target)))

        before, after = controls["source_only"], model.weights
        taught, hits_before, hits_after = sample(problem.labelled), hits(before), hits(after)
        shares = learnt_shares(problem.y[taught], classify(before, problem.x[taught]), problem.classes)
        try:
            check_classes(self.classes, shares, classify(before, target), classify(after, target), context.monitor)
            check_source(hits_before, hits_after)
        except Collapsed as collapse:
            if spec.on_collapse == "fail":
                raise
            context.monitor.note(str(collapse))
        adaptation = Adaptation(
            source_accuracy=_share(hits_after),
            baseline_source_accuracy=_share(hits_before),
            proxy_a_distance_before=distance(before),
            proxy_a_distance_after=distance(after),
            reverse_validation_accuracy=_share(hits(controls["reverse"])) if "reverse" in controls else None,
            predicted_class_shares={name: np.mean(answers == index) for index, name in enumerate(self.classes)},
        )
        return classify(before, model.encoder.encode(self.source, self.split.test, context)), adaptation


def _share(hits: Mask) -> float | None:
    return float(hits.mean()) if len(hits) else None
