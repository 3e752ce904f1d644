"""Dividing a dataset into a training pool and a test side."""

import hashlib
import heapq
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.arrays import Ints, Mask
from core.data.dataset import Dataset
from core.errors import BadData
from core.seeds import stream
from core.specs.split import Exclusion, SplitSpec
from core.validation.clusters import Clusters


@dataclass(frozen=True)
class Split:
    pool: Ints
    """Sorted rows that training may see, labelled or not. A bootstrap repeats some."""
    test: Ints
    """Sorted labelled rows to score. Unlabelled rows of their groups are in neither array."""

    def digest(self) -> str:
        return digest(self.pool, [-1], self.test)


def digest(*arrays: Ints | Sequence[int]) -> str:
    return hashlib.sha256(np.concatenate(arrays).astype("<i8").tobytes()).hexdigest()[:16]


def whole(dataset: Dataset) -> Split:
    return Split(np.arange(len(dataset)), np.zeros(0, int))


def make_split(dataset: Dataset, clusters: Clusters | None, spec: SplitSpec, seed: int, fold: int | None) -> Split:
    """Depends on the data, the labels, the seed and `spec` alone. Rows that a policy chose always train.

    Only the coverage policies need `clusters`.
    """
    labels = dataset.labels
    if spec.policy == "none":
        return whole(dataset)
    if spec.policy == "given":
        tested = dataset.in_test & labels.labelled & ~labels.chosen
        return Split(np.flatnonzero(~tested), np.flatnonzero(tested))

    random = stream(seed, "split")
    groups = _Groups.of(dataset)
    copies = np.ones(len(groups.sizes), int)  # How often each group trains; 0 puts it on the test side.
    free = np.flatnonzero(groups.may_test)
    strata = clusters.of_row if clusters and spec.policy.startswith("coverage") else labels.y
    if spec.policy == "bootstrap":
        copies[free] = np.bincount(random.integers(max(len(free), 1), size=len(free)), minlength=len(free))
    elif spec.folds:
        order = groups.by_stratum(free, strata, labels.y, random)
        copies[order[_deal(groups.sizes[order], [1.0] * spec.folds) == fold]] = 0
    else:
        assert spec.test_size
        test_rows = groups.sizes[free].sum() * spec.test_size
        excluded = _excluded(clusters, spec, seed) if clusters else [np.zeros(len(dataset), bool)] * 2
        only_test, only_train = map(groups.touching, excluded)
        moved = free[only_test[free] & ~only_train[free]]
        order = groups.by_stratum(free[~(only_test | only_train)[free]], strata, labels.y, random)
        copies[moved] = 0
        copies[order[_cut(groups.sizes[order], test_rows - groups.sizes[moved].sum())]] = 0

    rows = copies[groups.of_row]
    return Split(np.repeat(np.arange(len(rows)), rows), np.flatnonzero((rows == 0) & labels.labelled))


@dataclass(frozen=True)
class _Groups:
    """The units that a split moves."""

    of_row: Ints
    sizes: Ints
    """Labelled rows in each group."""
    leader: Ints
    """A labelled row of each group, of its rarest class. Its stratum is the group's."""
    may_test: Mask

    @classmethod
    def of(cls, dataset: Dataset) -> "_Groups":
        labels = dataset.labels
        names, of_row = np.unique(dataset.groups, return_inverse=True)
        rows = np.flatnonzero(labels.labelled)
        y, count = labels.y[rows].astype(np.int64), len(names)
        sizes = np.bincount(of_row[rows], minlength=count)

        rarest_first = rows[np.argsort(np.bincount(y)[y], kind="stable")]
        led, first = np.unique(of_row[rarest_first], return_index=True)
        leader = np.zeros(count, int)
        leader[led] = rarest_first[first]

        # A class that lives in one group could only be tested by a model that has never seen it.
        groups_of_class = np.bincount(np.unique(y * count + of_row[rows]) // count)
        must_train = rows[labels.chosen[rows] | (groups_of_class[y] == 1)]
        return cls(of_row, sizes, leader, (sizes > 0) & ~np.isin(np.arange(count), of_row[must_train]))

    def touching(self, rows: Mask) -> Mask:
        return np.bincount(self.of_row[rows], minlength=len(self.sizes)) > 0

    def by_stratum(self, groups: Ints, strata: Ints, y: Ints, random: np.random.Generator) -> Ints:
        """Shuffled, yet with each class together, and each stratum together within it."""
        groups = random.permutation(groups)
        keys = [random.permutation(key.max() + 1)[key[self.leader[groups]]] for key in (strata, y)]
        return groups[np.lexsort(keys)]


def _deal(sizes: Ints, shares: Sequence[float]) -> Ints:
    """Give each group in turn to the part furthest behind its share, so any stretch is divided in proportion."""
    behind = sorted((0.5 / share, part) for part, share in enumerate(shares))
    parts = []
    for size in sizes.tolist():
        load, part = behind[0]
        heapq.heapreplace(behind, (load + size / shares[part], part))
        parts.append(part)
    return np.array(parts, int)


def _cut(sizes: Ints, test_rows: float) -> Mask:
    """Which groups to test so that they hold about `test_rows` rows."""
    if test_rows < 0:
        raise BadData("The clusters in split.exclude_train outnumber the test side; raise split.test_size.")
    if test_rows > sizes.sum():
        raise BadData("Too few rows remain to test on; exclude fewer clusters, or lower split.test_size.")
    if test_rows in (0, sizes.sum()):
        return np.full(len(sizes), test_rows > 0)
    return _deal(sizes, [test_rows, sizes.sum() - test_rows]) == 0


def _excluded(clusters: Clusters, spec: SplitSpec, seed: int) -> tuple[Mask, Mask]:
    """The rows kept out of training, and those kept out of testing."""
    wanted: dict[str, Exclusion] = {
        "exclude_train": spec.exclude_train or 0,
        "exclude_test": spec.exclude_test or 0,
    }
    taken = [cluster for ids in wanted.values() if isinstance(ids, list) for cluster in set(ids)]
    total = len(clusters.sizes)
    if len(set(taken)) < len(taken) or any(cluster >= total for cluster in taken):
        raise BadData(f"Excluded cluster ids must be from 0 to {total - 1}, and each on one side only.")

    masks = []
    for field, ids in wanted.items():
        if isinstance(ids, int):
            # One cluster of each class, then a second of each, and so on: a larger count extends a smaller one.
            shuffled = stream(seed, field).permutation(np.setdiff1d(np.arange(total), taken))
            if ids > len(shuffled):
                raise BadData(f"split.{field} asks for {ids} clusters, and only {len(shuffled)} are left.")
            classes = clusters.class_of[shuffled]
            turn = np.zeros(len(shuffled), int)
            for label in np.unique(classes):
                turn[classes == label] = np.arange((classes == label).sum())
            ids = shuffled[np.argsort(turn, kind="stable")][:ids].tolist()
            taken += ids
        masks.append(np.isin(clusters.of_row, ids))
    return masks[0], masks[1]
