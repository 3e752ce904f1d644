"""From counts to figures. Counts add up, so the same code scores one run or pools many."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev

from core.specs.results import (
    METRICS,
    ClassTally,
    ClusterMetrics,
    ClusterTally,
    Coverages,
    Detection,
    Interval,
    Metrics,
    Scores,
    Spread,
    Tally,
)
from core.wording import format_list

MOST_EXAMPLES = 8
_Z = 1.959964
_ENOUGH_TO_JUDGE = 5
_MORE_TEST_ROWS = (
    "Label more rows drawn at random, such as a selection with policy 'random'. Rows that a policy chose never test."
)


def wilson(hits: float, trials: float) -> Interval | None:
    """The 95% Wilson score interval of a share."""
    if not trials:
        return None
    centre = (hits + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(hits * (trials - hits) / trials + _Z**2 / 4) / (trials + _Z**2)
    return max(0.0, centre - half) if hits else 0.0, min(1.0, centre + half) if hits < trials else 1.0


def scores(classes: Sequence[ClassTally]) -> Scores:
    tested = any(each.test_size for each in classes)
    return Scores(**{name: metric.formula(classes) for name, metric in METRICS.items() if metric.formula and tested})


def detection(tally: Tally, seeds: int = 1) -> Detection:
    """`tally` may sum several seeds. They test the same rows again, so they do not narrow the interval."""
    return Detection(
        label=tally.label,
        train_size=tally.train_size,
        test_size=tally.test_size // seeds if tally.test_size % seeds == 0 else tally.test_size / seeds,
        precision=tally.precision,
        recall=tally.recall,
        f1=tally.f1,
        recall_interval=wilson(tally.correct / seeds, tally.test_size / seeds),
    )


def metrics(classes: Sequence[ClassTally], coverages: Coverages | None = None) -> Metrics:
    return Metrics(
        **dict(scores(classes)),
        **dict(coverages or {}),
        accuracy_interval=wilson(sum(each.correct for each in classes), sum(each.test_size for each in classes)),
        per_class=[detection(each) for each in classes],
        confusion=[
            [row.correct if row is column else row.confused_with.get(column.label, 0) for column in classes]
            for row in classes
        ],
    )


def cluster_metrics(tallies: Iterable[ClusterTally], seeds: int = 1) -> list[ClusterMetrics]:
    """Pool the tallies of one or more runs by cluster. Weakest first, by the upper end of the recall interval."""
    by_cluster: dict[int, list[ClusterTally]] = {}
    for tally in tallies:
        by_cluster.setdefault(tally.cluster, []).append(tally)
    pooled = [_pool(runs, seeds) for runs in by_cluster.values()]
    return sorted(pooled, key=lambda each: ((each.recall_interval or (2, 2))[::-1], each.cluster))


def _pool(runs: list[ClusterTally], seeds: int) -> ClusterMetrics:
    total = Tally(
        label=runs[0].label,
        train_size=round(fmean(run.train_size for run in runs)),
        test_size=sum(run.test_size for run in runs),
        correct=sum(run.correct for run in runs),
        false_positives=sum(run.false_positives for run in runs),
    )
    mistakes = sum((Counter(run.confused_with) for run in runs), Counter[str]())
    missed = [item for run in runs for item in run.examples[: run.test_size - run.correct]]
    examples = dict.fromkeys(missed + [item for run in runs for item in run.examples])
    return ClusterMetrics(
        **dict(detection(total, seeds)),
        cluster=runs[0].cluster,
        confused_with={name: count / seeds if seeds > 1 else count for name, count in mistakes.most_common()},
        examples=list(examples)[:MOST_EXAMPLES],
    )


def spread(values: Iterable[float | None]) -> Spread:
    known = [value for value in values if value is not None]
    return Spread(mean=fmean(known) if known else None, std=stdev(known) if len(known) > 1 else None)


def remarks(figures: Scores, classes: Sequence[ClassTally], *, adapted: bool = False) -> list[str]:
    """What a user should know before acting on these figures. `adapted` ones are about a target domain."""
    if figures.accuracy is None and adapted:
        return [
            "The target has no labels to test on, so accuracy is unknown. Judge the model by source_accuracy, the "
            "proxy A-distances, predicted_class_shares and reverse_validation, or label some random target rows."
        ]
    if figures.accuracy is None:
        return [
            "There were no rows to test on, so accuracy is unknown. Label randomly drawn rows of every class, "
            "such as a selection's audit items, and use a split other than 'none'. Rows that a policy chose, "
            "and a class with a single row or group, only train."
        ]
    notes = []
    rivals = {
        f"The {'source' if adapted else 'labels'}-only baseline": figures.baseline_accuracy,
        "Always answering the commonest class": figures.majority_accuracy,
    }
    for rival, accuracy in rivals.items():
        if accuracy is not None and accuracy > figures.accuracy:
            notes.append(f"{rival} does better: {accuracy:.1%} against {figures.accuracy:.1%}.")
    if untested := [each.label for each in classes if not each.test_size]:
        notes.append(
            f"No test row is of {format_list(untested)}, so accuracy says nothing about that, "
            f"and balanced accuracy and the macro figures are unknown. {_MORE_TEST_ROWS}"
        )
    if few := [each.label for each in classes if 0 < each.test_size < _ENOUGH_TO_JUDGE]:
        notes.append(f"Too few test rows (under {_ENOUGH_TO_JUDGE}) to judge {format_list(few)}. {_MORE_TEST_ROWS}")
    return notes
