"""Counting a model's hits and misses on the test rows, by class and by cluster."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from core.arrays import Ints, squared_distances
from core.data.dataset import Dataset
from core.specs.results import ClassTally, ClusterTally
from core.validation.clusters import Clusters
from core.validation.metrics import MOST_EXAMPLES


def tally_classes(
    classes: Sequence[str], trained: Ints, truth: Ints, predicted: Ints, baseline: Ints | None
) -> list[ClassTally]:
    """All arrays index `classes`: `trained` for the training rows, the others for the test rows."""
    wrong = predicted != truth

    def count(values: Ints) -> list[int]:
        return np.bincount(values, minlength=len(classes)).tolist()

    train_size, test_size = count(trained), count(truth)
    correct, false_positives = count(truth[~wrong]), count(predicted[wrong])
    baseline_correct = None if baseline is None else count(truth[baseline == truth])
    mistakes = _mistakes(truth[wrong], predicted[wrong], classes)
    return [
        ClassTally(
            label=name,
            train_size=train_size[index],
            test_size=test_size[index],
            correct=correct[index],
            false_positives=false_positives[index],
            baseline_correct=baseline_correct[index] if baseline_correct else None,
            confused_with=mistakes.get(index, {}),
        )
        for index, name in enumerate(classes)
    ]


def tally_clusters(
    dataset: Dataset, clusters: Clusters, trained: Ints, test: Ints, predicted: Ints
) -> list[ClusterTally]:
    """`trained` and `test` are labelled rows; `predicted` holds the class of each test row."""
    classes, own = dataset.labels.classes, clusters.of_row[test]
    wrong = predicted != dataset.labels.y[test]
    train_size, test_size, correct = map(clusters.count, (trained, test, test[~wrong]))
    false_positives = _charge(clusters, test[wrong], predicted[wrong])
    mistakes = _mistakes(own[wrong], predicted[wrong], classes)

    # A cluster's examples are its most typical test rows, the misclassified ones first.
    distance = np.square(clusters.points[test] - clusters.centres[own]).sum(1)
    examples = np.split(test[np.lexsort((distance, ~wrong, own))], np.cumsum(test_size)[:-1])
    return [
        ClusterTally(
            label=classes[label],
            cluster=cluster,
            train_size=train_size[cluster],
            test_size=test_size[cluster],
            correct=correct[cluster],
            false_positives=false_positives[cluster],
            confused_with=mistakes.get(cluster, {}),
            examples=dataset.ids.texts(examples[cluster][:MOST_EXAMPLES]),
        )
        for cluster, label in enumerate(clusters.class_of.tolist())
    ]


def _charge(clusters: Clusters, rows: Ints, predicted: Ints) -> Ints:
    """Each false positive counts against the nearest cluster of the class that it was taken for."""
    charged = np.zeros(len(clusters.sizes), int)
    for label in np.intersect1d(predicted, clusters.class_of):  # A target may lack some of the source's classes.
        ids = np.flatnonzero(clusters.class_of == label)
        distance = squared_distances(clusters.points[rows[predicted == label]], clusters.centres[ids])
        charged[ids] = np.bincount(distance.argmin(1), minlength=len(ids))
    return charged


def _mistakes(owners: Ints, predicted: Ints, classes: Sequence[str]) -> dict[int, dict[str, int]]:
    """For each class or cluster, the classes that its rows were taken for, commonest first."""
    mistakes: dict[int, dict[str, int]] = {}
    for (owner, label), count in Counter(zip(owners.tolist(), predicted.tolist(), strict=True)).most_common():
        mistakes.setdefault(owner, {})[classes[label]] = count
    return mistakes
