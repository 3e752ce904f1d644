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

_CURE = (
    "Lower `adversarial` or `consistency`, or try another seed. If the target does lack some of the source's classes, "
    "set on_collapse to 'note' to keep the adapted model."
)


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
        """The adapted model, unless there are signs that adapting did harm and the spec says what to do then."""
        assert isinstance(spec, DannSpec) and problem.target is not None
        after, controls = dann.train_with_controls(problem, spec, context)
        before, target = controls["source_only"], problem.target[sample(np.arange(len(problem.target)))]
        judge, taught = _Judge(self.teacher, self.encoder(spec.features), spec, context), sample(problem.labelled)
        shares = learnt_shares(problem.y[taught], judge.classify(before, problem.x[taught]), problem.classes)
        try:
            answers = (judge.classify(weights, target) for weights in (before, after))
            check_classes(self.classes, shares, next(answers), next(answers), context.monitor)
            check_source(judge.hits(before), judge.hits(after))
        except Collapsed as sign:
            if spec.on_collapse == "source_only":
                context.monitor.note(f"Adapting seems to do harm, so this is the source-only model. {sign} {_CURE}")
                return before, controls
            if spec.on_collapse == "fail":
                raise Collapsed(f"Adaptation collapsed. {sign} {_CURE}") from None
            context.monitor.note(f"Adaptation collapsed. {sign}")
        return after, controls

    def review(
        self, problem: Problem, model: Model, controls: Controls, answers: Ints, context: Context
    ) -> tuple[Ints, Adaptation]:
        """The source-only answers on the test rows, and the figures that need no target label."""
        spec = model.spec
        assert isinstance(spec, DannSpec) and problem.target is not None
        source, target = (x[sample(np.arange(len(x)))] for x in (problem.x, problem.target))
        judge, before, after = (
            _Judge(self.teacher, model.encoder, spec, context),
            controls["source_only"],
            model.weights,
        )

        def distance(weights: Weights) -> float | None:
            return proxy_a_distance(*(dann.embed(weights, spec, x, context.device) for x in (source, target)))

        adaptation = Adaptation(
            source_accuracy=judge.accuracy(after),
            baseline_source_accuracy=judge.accuracy(before),
            proxy_a_distance_before=distance(before),
            proxy_a_distance_after=distance(after),
            reverse_validation_accuracy=judge.accuracy(controls["reverse"]) if "reverse" in controls else None,
            predicted_class_shares={name: np.mean(answers == index) for index, name in enumerate(self.classes)},
        )
        return judge.classify(before, model.encoder.encode(self.source, self.split.test, context)), adaptation


@dataclass(frozen=True)
class _Judge:
    """Applies networks of one spec, and scores them on the held-out rows of the source."""

    source: Trial
    encoder: Encoder
    spec: DannSpec
    context: Context

    def classify(self, weights: Weights, x: Array) -> Ints:
        return dann.predict(weights, self.spec, x, self.context.device).argmax(1) if len(x) else np.zeros(0, int)

    def hits(self, weights: Weights) -> Mask:
        source, rows = self.source, self.source.split.test
        answers = self.classify(weights, self.encoder.encode(source.source, rows, self.context))
        return source.known[answers] == source.dataset.labels.y[rows]

    def accuracy(self, weights: Weights) -> float | None:
        return float(hits.mean()) if len(hits := self.hits(weights)) else None
