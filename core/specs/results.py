"""What a run reports. Accuracies are fractions; a figure that cannot be computed is None."""

from pydantic import ConfigDict, Field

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
    """Logistic regression on the same features and labelled rows; for `dann`, its network on the source alone."""
    baseline_balanced_accuracy: float | None = None
    majority_accuracy: float | None = None
    """What always answering the commonest test class would score."""


class AdaptationScores(Record):
    """The figures of a `dann` run that need no target label."""

    source_accuracy: float | None = None
    """On held-out rows of the source."""
    baseline_source_accuracy: float | None = None
    proxy_a_distance_before: float | None = None
    """Between the domains, on the source-only network's features: 0 is alike, 2 is fully separable."""
    proxy_a_distance_after: float | None = None
    """The same, on the adapted network's features."""
    reverse_validation_accuracy: float | None = None
    """On held-out source rows, of a network that learnt from the target as this model labels it."""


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


class Metrics(Scores):
    accuracy_interval: Interval | None
    train_coverage: float | None
    test_coverage: float | None
    per_class: list[Detection]
    confusion: list[list[int]]
    """[true class][predicted class], in the order of `per_class`."""


class RunMetrics(Adaptation, Metrics):
    """The figures about adaptation are null for methods without a target."""


class Tally(Record):
    """The counts behind a Detection."""

    label: str
    train_size: int
    test_size: int
    correct: int
    false_positives: int


class ClassTally(Tally):
    baseline_correct: int | None
    confused_with: dict[str, int] = {}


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


class Evaluation(Record):
    classes: list[ClassTally]
    clusters: list[ClusterTally]
    train_coverage: float | None
    test_coverage: float | None


class RunReport(Record):
    split_hash: str
    labels_hash: str
    counts: Counts
    seconds: Seconds
    environment: Environment
    evaluation: Evaluation | None
    """None for a refit."""
    adaptation: Adaptation | None = None
