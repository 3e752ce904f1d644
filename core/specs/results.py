"""What a run reports. Accuracies are fractions; a figure that cannot be computed is None."""

from pydantic import Field

from core.specs.base import Record

Interval = tuple[float, float]


class HistoryPoint(Record):
    step: int
    epoch: float
    values: dict[str, float]
    """Training figures such as `loss`, as means since the previous point. None comes from test rows."""


class Scores(Record):
    """The figures that follow from per-class counts, so that folds can be pooled."""

    accuracy: float | None = None
    balanced_accuracy: float | None = None
    macro_precision: float | None = None
    macro_recall: float | None = None
    macro_f1: float | None = None
    baseline_accuracy: float | None = None
    """Logistic regression on the same features and labelled rows."""
    baseline_balanced_accuracy: float | None = None
    majority_accuracy: float | None = None
    """What always answering the commonest test class would score."""


class Detection(Record):
    """How well the test rows of one class or cluster are found."""

    label: str = Field(serialization_alias="class")
    train_size: float
    test_size: float
    precision: float | None
    recall: float | None
    f1: float | None
    recall_interval: Interval | None
    """95% Wilson interval."""


class Tally(Record):
    """The counts behind a Detection."""

    label: str
    train_size: int
    test_size: int
    correct: int
    false_positives: int


class ClassTally(Tally):
    baseline_correct: int
    confused_with: dict[str, int]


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


class Evaluation(Record):
    classes: list[ClassTally]
    clusters: list[ClusterTally]
    train_coverage: float
    test_coverage: float


class RunReport(Record):
    split_hash: str
    labels_hash: str
    counts: Counts
    seconds: Seconds
    environment: Environment
    notes: list[str]
    evaluation: Evaluation | None
    """None when the run had nothing to test on."""
