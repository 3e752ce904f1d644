"""What a run reports. Accuracies are fractions; a figure that cannot be computed is None."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Annotated

from pydantic import ConfigDict, Field

from core.specs.base import Record

Interval = tuple[float, float]


class HistoryPoint(Record):
    step: int
    epoch: float
    values: dict[str, float]
    """Training figures such as `loss`, as means since the previous point. None comes from test rows."""


@dataclass(frozen=True)
class Metric:
    """Marks a field below as a metric. With a migration that adds its column to `runs`, it then shows everywhere."""

    formula: Callable[[Sequence["ClassTally"]], float | None] | None = None
    """For `Scores`: from the tallies of each class, with at least one test row among them."""
    percent: bool = True
    heading: str | None = None
    """Of its column in the command line's table, if it has one."""


_OfClass = Callable[["ClassTally"], float | None]


def _per_row(count: _OfClass) -> Callable[[Sequence["ClassTally"]], float | None]:
    def share(classes: Sequence["ClassTally"]) -> float | None:
        counts = [value for value in map(count, classes) if value is not None]
        return sum(counts) / sum(each.test_size for each in classes) if counts else None

    return share


def _per_class(figure: _OfClass) -> Callable[[Sequence["ClassTally"]], float | None]:
    """None unless every class was tested: the missing ones are likely the hardest."""

    def mean(classes: Sequence["ClassTally"]) -> float | None:
        values = [value for each in classes if each.test_size and (value := figure(each)) is not None]
        return fmean(values) if len(values) == len(classes) else None

    return mean


def _majority(classes: Sequence["ClassTally"]) -> float:
    return max(each.test_size for each in classes) / sum(each.test_size for each in classes)


class Scores(Record):
    """The figures that follow from per-class counts, so that folds can be pooled."""

    accuracy: Annotated[float | None, Metric(_per_row(lambda each: each.correct))] = None
    balanced_accuracy: Annotated[float | None, Metric(_per_class(lambda each: each.recall), heading="balanced")] = None
    macro_precision: Annotated[float | None, Metric(_per_class(lambda each: each.precision or 0))] = None
    macro_recall: Annotated[float | None, Metric(_per_class(lambda each: each.recall))] = None
    macro_f1: Annotated[float | None, Metric(_per_class(lambda each: each.f1))] = None
    baseline_accuracy: Annotated[
        float | None, Metric(_per_row(lambda each: each.baseline_correct), heading="baseline")
    ] = None
    """Logistic regression on the same features and labelled rows; for `dann`, its network on the source alone."""
    baseline_balanced_accuracy: Annotated[float | None, Metric(_per_class(lambda each: each.baseline_recall))] = None
    majority_accuracy: Annotated[float | None, Metric(_majority, heading="majority")] = None
    """What always answering the commonest test class would score."""


class Coverages(Record):
    train_coverage: Annotated[float | None, Metric(percent=False)] = None
    test_coverage: Annotated[float | None, Metric(percent=False)] = None


class AdaptationScores(Record):
    """The figures of a `dann` run that need no target label."""

    source_accuracy: Annotated[float | None, Metric(heading="source")] = None
    """On held-out rows of the source."""
    baseline_source_accuracy: Annotated[float | None, Metric()] = None
    proxy_a_distance_before: Annotated[float | None, Metric(percent=False)] = None
    """Between the domains, on the source-only network's features: 0 is alike, 2 is fully separable."""
    proxy_a_distance_after: Annotated[float | None, Metric(percent=False)] = None
    """The same, on the adapted network's features."""
    reverse_validation_accuracy: Annotated[float | None, Metric(heading="reverse")] = None
    """On held-out source rows, of a network that learnt from the target as this model labels it."""


METRICS: dict[str, Metric] = {
    name: field.metadata[0]
    for group in (Scores, Coverages, AdaptationScores)
    for name, field in group.model_fields.items()
}


class Adaptation(AdaptationScores):
    predicted_class_shares: dict[str, float] | None = None
    """Over all rows of the target."""


class Spread(Record):
    """Over seeds. `std` is the sample standard deviation, so it needs two."""

    mean: float | None
    std: float | None


class Detection(Record):
    """How well the test rows of one class or cluster are found."""

    model_config = ConfigDict(validate_by_name=True)

    label: str = Field(alias="class")
    train_size: int
    """Rows on the training side, whether or not a budget hid their label."""
    test_size: int | float
    precision: float | None
    recall: float | None
    f1: float | None
    recall_interval: Interval | None
    """95% Wilson interval."""


class ClusterMetrics(Detection):
    cluster: int
    confused_with: dict[str, int | float]
    """The classes that its test rows were taken for, commonest first."""
    examples: list[str]
    """Ids of typical test rows, the misclassified ones first."""


class Metrics(Coverages, Scores):
    accuracy_interval: Interval | None
    per_class: list[Detection]
    confusion: list[list[int]]
    """[true class][predicted class], in the order of `per_class`."""


class RunMetrics(Adaptation, Metrics):
    """The figures about adaptation are null for methods without a target."""


def _share(part: float | None, whole: float) -> float | None:
    return part / whole if whole and part is not None else None


class Tally(Record):
    """The counts behind a Detection."""

    label: str
    train_size: int
    test_size: int
    correct: int
    false_positives: int

    @property
    def precision(self) -> float | None:
        return _share(self.correct, self.correct + self.false_positives)

    @property
    def recall(self) -> float | None:
        return _share(self.correct, self.test_size)

    @property
    def f1(self) -> float | None:
        return _share(2 * self.correct, self.test_size + self.correct + self.false_positives)


class ClassTally(Tally):
    baseline_correct: int | None
    confused_with: dict[str, int] = {}

    @property
    def baseline_recall(self) -> float | None:
        return _share(self.baseline_correct, self.test_size)


class ClusterTally(Tally):
    cluster: int
    confused_with: dict[str, int]
    examples: list[str]


class Counts(Record):
    labelled: int
    unlabelled: int
    test: int


class Seconds(Record):
    prepare: float
    train: float
    evaluate: float


class Environment(Record):
    device: str
    versions: dict[str, str]
    threads: int | None = None
    """The CPU threads that the work could use. Null in what versions up to 0.2.0 stored."""


class Evaluation(Coverages):
    classes: list[ClassTally]
    clusters: list[ClusterTally]


class RunReport(Record):
    split_hash: str
    labels_hash: str
    counts: Counts
    seconds: Seconds
    environment: Environment
    evaluation: Evaluation | None
    """None for a refit."""
    adaptation: Adaptation | None = None
