"""Adapting to a target: the figures that need none of its labels, and the signs among them that it did harm."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from core.arrays import Array, Floats, Ints, Mask, Weights
from core.context import Context
from core.errors import Collapsed
from core.features.encoder import Encoder
from core.fold import Fold
from core.methods import Trained, TrainingSet
from core.methods.adaptation import AdaptationSpec
from core.methods.registry import METHODS
from core.monitor import Monitor
from core.specs.results import Adaptation
from core.validation.distance import proxy_a_distance, sample
from core.validation.metrics import wilson
from core.wording import format_list

_CURE = (
    "Lower `adversarial` or `consistency`, or try another seed. If the target does lack some of the source's classes, "
    "set on_collapse to 'note' to keep the adapted model."
)
# A class is lost if it keeps under this part of its expected rows, and enough were expected to tell.
_KEPT, _ENOUGH_ROWS = 0.1, 5
_LEARNT, _RARE = 0.5, 0.05
_FAR_UNDER = 0.15
_NEARLY_ALL = 0.95


@dataclass(frozen=True)
class Transfer:
    source: Fold
    """Its labels teach, and its test rows measure source accuracy."""
    encoder: Encoder
    train_set: TrainingSet
    spec: AdaptationSpec
    context: Context

    def adapt(self) -> Trained:
        """The adapted model, unless there are signs of harm and the spec says what to do then."""
        spec, train_set, monitor = self.spec, self.train_set, self.context.monitor
        trained = METHODS[spec.method].adapt(train_set, spec, self.context)
        before, after, taught = trained.controls["source_only"], trained.weights, sample(train_set.labelled)
        shares = learnt_shares(train_set.y[taught], self.classify(before, train_set.x[taught]), train_set.classes)
        target = self._samples()[1]
        try:
            answers = self.classify(before, target), self.classify(after, target)
            check_classes(self.source.classes, shares, *answers, monitor)
            check_source(self._hits(before), self._hits(after))
        except Collapsed as sign:
            if spec.on_collapse == "source_only":
                monitor.note(f"Adapting seems to do harm, so this is the source-only model. {sign} {_CURE}")
                return Trained(before, trained.controls)
            if spec.on_collapse == "fail":
                raise Collapsed(f"Adaptation collapsed. {sign} {_CURE}") from None
            monitor.note(f"Adaptation collapsed. {sign}")
        return trained

    def metrics(self, trained: Trained, answers: Ints) -> Adaptation:
        """`answers` are the model's for all rows of the target."""
        before, reverse = trained.controls["source_only"], trained.controls.get("reverse")

        def accuracy(weights: Weights) -> float | None:
            return float(hits.mean()) if len(hits := self._hits(weights)) else None

        def distance(weights: Weights) -> float | None:
            embed, device = METHODS[self.spec.method].embed, self.context.device
            return proxy_a_distance(*(embed(weights, self.spec, x, device) for x in self._samples()))

        return Adaptation(
            source_accuracy=accuracy(trained.weights),
            baseline_source_accuracy=accuracy(before),
            proxy_a_distance_before=distance(before),
            proxy_a_distance_after=distance(trained.weights),
            reverse_validation_accuracy=accuracy(reverse) if reverse else None,
            predicted_class_shares={name: np.mean(answers == index) for index, name in enumerate(self.source.classes)},
        )

    def classify(self, weights: Weights, x: Array) -> Ints:
        if len(x) == 0:
            return np.zeros(0, int)
        return METHODS[self.spec.method].predict(weights, self.spec, x, self.context.device).argmax(1)

    def _samples(self) -> list[Array]:
        """Of the source and of the target."""
        assert self.train_set.target is not None
        return [x[sample(np.arange(len(x)))] for x in (self.train_set.x, self.train_set.target)]

    def _hits(self, weights: Weights) -> Mask:
        source, rows = self.source, self.source.split.test
        answers = self.classify(weights, self.encoder.encode(source.dataset, rows, self.context))
        return source.known[answers] == source.dataset.labels.y[rows]


def learnt_shares(y: Ints, answers: Ints, classes: int) -> Floats:
    """Each class's share of the labels `y`; 0 for one that `answers` have not learnt, whose loss would be chance."""
    true, answered, right = (np.bincount(each, minlength=classes) for each in (y, answers, y[y == answers]))
    recall, false_alarms = right / true.clip(1), (answered - right) / (len(y) - true).clip(1)
    return np.where(recall - false_alarms >= _LEARNT, true / len(y), 0)


def check_classes(classes: Sequence[str], source: Floats, before: Ints, after: Ints, monitor: Monitor) -> None:
    """Raise Collapsed if classes were lost; if they are rare, only note it.

    `source` holds its `learnt_shares`; `before` and `after` the two models' answers on the same target rows.
    """
    baseline, adapted = (np.bincount(y, minlength=len(classes)) / len(y) for y in (before, after))
    if not source.any():
        monitor.note("Even the source-only network has learnt no class, so do not use this model. Check learning_rate.")
    if adapted.max() >= max(_NEARLY_ALL, (1 + source.max()) / 2):
        monitor.note(
            f"The model predicts only '{classes[int(adapted.argmax())]}' on {adapted.max():.1%} of the target. "
            "Check that this is true."
        )
    # The lesser, since a model that is lost in a new domain may well pour it into a rare class.
    expected = np.minimum(source, baseline)
    lost = (adapted < _KEPT * expected) & (expected * len(after) >= _ENOUGH_ROWS)
    if not lost.any():
        return
    finding = (
        f"The source-only model predicts {format_list(list(compress(classes, lost)))} for "
        f"{baseline[lost].sum():.1%} of the target, and the adapted one for {adapted[lost].sum():.1%}."
    )
    if expected[lost].sum() >= _RARE:
        raise Collapsed(finding)
    monitor.note(f"Adaptation may have lost a rare class. {finding}")


def check_source(before: Mask, after: Mask) -> None:
    """Raise Collapsed if the adapted model is clearly far worse. Both say which held-out source rows were right."""
    interval = wilson(int(after.sum()), len(after))
    if interval and interval[1] < before.mean() and after.mean() < before.mean() - _FAR_UNDER:
        raise Collapsed(f"Accuracy on the source fell from {before.mean():.1%} to {after.mean():.1%}.")
