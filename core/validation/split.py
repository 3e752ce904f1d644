"""Dividing a dataset into a training pool and a test side."""

import heapq
from dataclasses import dataclass

import numpy as np

from core.arrays import Ints, Mask, digest
from core.data.dataset import Dataset
from core.errors import BadData
from core.seeds import stream
from core.specs.split import SplitSpec
from core.validation.clusters import Clusters


@dataclass(frozen=True)
class Split:
    pool: Ints
    """Sorted rows that training may see, labelled or not. A bootstrap repeats some."""
    test: Ints
    """Sorted labelled rows to score. Unlabelled rows of their groups are in neither array."""
    notes: tuple[str, ...] = ()
    """Where it could not be made as asked."""

    def digest(self) -> str:
        return digest(self.pool, [-1], self.test)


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
    notes: list[str] = []
    if spec.policy == "bootstrap":
        copies[free] = np.bincount(random.integers(max(len(free), 1), size=len(free)), minlength=len(free))
    elif spec.folds:
        order = groups.in_dealing_order(free, strata, labels.y, 1 / spec.folds, random)
        copies[order[_deal(groups.sizes[order], spec.folds) == fold]] = 0
    else:
        assert spec.test_size
        test_rows = groups.sizes[free].sum() * spec.test_size
        none = np.zeros(len(dataset), bool)
        kept_from_training, kept_from_testing = _excluded(clusters, spec, seed) if clusters else (none, none)
        only_test, only_train = groups.touching(kept_from_training), groups.touching(kept_from_testing)
        moved, rest = free[only_test[free] & ~only_train[free]], free[~(only_test | only_train)[free]]
        order = groups.in_dealing_order(rest, strata, labels.y, spec.test_size, random)
        copies[moved] = 0
        copies[order[_cut(groups.sizes[order], test_rows - groups.sizes[moved].sum())]] = 0

        if abs((tested := groups.sizes[copies == 0].sum()) - test_rows) > max(1, test_rows / 4):
            notes.append(f"Groups move whole, so {tested} rows are tested where test_size asks for {test_rows:.0f}.")
        if strays := copies[groups.of_row[kept_from_training]].sum():
            notes.append(
                f"{strays} rows of the clusters in split.exclude_train trained all the same: a policy chose them, "
                "or their group also holds rows that must train."
            )

    rows = copies[groups.of_row]
    return Split(np.repeat(np.arange(len(rows)), rows), np.flatnonzero((rows == 0) & labels.labelled), tuple(notes))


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

    def in_dealing_order(self, groups: Ints, strata: Ints, y: Ints, share: float, random: np.random.Generator) -> Ints:
        """Shuffled, yet with each class together, and each stratum together within it.

        Groups that would upset a part of that `share` come first, largest first, so that the rest can even it out.
        """
        if len(groups) == 0:
            return groups
        groups = random.permutation(groups)
        keys = [random.permutation(key.max() + 1)[key[self.leader[groups]]] for key in (strata, y)]
        sizes = self.sizes[groups]
        oversized = sizes > max(2 * np.median(sizes), sizes.sum() * share / 2)
        return groups[np.lexsort([*keys, -sizes * oversized])]


def _deal(sizes: Ints, folds: int) -> Ints:
    """Give each group in turn to the smallest fold, so that any stretch of groups is divided evenly."""
    loads, dealt = [(0, fold) for fold in range(folds)], []
    for size in sizes.tolist():
        load, fold = loads[0]
        heapq.heapreplace(loads, (load + size, fold))
        dealt.append(fold)
    return np.array(dealt, int)


def _cut(sizes: Ints, test_rows: float) -> Mask:
    """Which groups to test, so that they hold about `test_rows` rows and any stretch of groups its share."""
    if test_rows < 0:
        raise BadData("The clusters in split.exclude_train outnumber the test side; raise split.test_size.")
    if test_rows > sizes.sum():
        raise BadData("Too few rows remain to test on; exclude fewer clusters, or lower split.test_size.")
    share, owed, tested = float(test_rows / max(sizes.sum(), 1)), 0.0, []
    for size in sizes.tolist():
        owed += share * size
        tested.append(owed > size / 2)
        owed -= size * tested[-1]
    return np.array(tested, bool)


def _excluded(clusters: Clusters, spec: SplitSpec, seed: int) -> tuple[Mask, Mask]:
    """The rows kept out of training, and those kept out of testing."""
    wanted = spec.exclusions
    taken = [cluster for ids in wanted.values() if isinstance(ids, list) for cluster in set(ids)]
    total = len(clusters.sizes)
    if any(cluster >= total for cluster in taken):
        raise BadData(f"Excluded cluster ids must be from 0 to {total - 1}.")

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
