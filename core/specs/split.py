"""How labelled rows are clustered and divided into training and test rows."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field

from core.errors import BadSpec
from core.specs.base import Spec
from core.specs.dataset import LabelCounts, Schema
from core.specs.features import FeatureName, resolve_features

SplitPolicy = Literal["auto", "given", "holdout", "kfold", "bootstrap", "coverage", "coverage_kfold", "none"]
_Count = Annotated[int, Field(ge=0, le=1_000_000)]
Exclusion = _Count | Annotated[list[_Count], Field(max_length=10_000)]

# Each option, and the policies that take it.
_OPTIONS = {
    "test_size": ("holdout", "coverage"),
    "folds": ("kfold", "coverage_kfold"),
    "exclude_train": ("coverage",),
    "exclude_test": ("coverage",),
}
_ENOUGH_FOR_ONE_SPLIT = 1000
_ROWS_PER_CLUSTER = 10
# An elbow is looked for up to here.
AUTO_DIMENSIONS, AUTO_PER_CLASS = 50, 20


class ClusterSpec(Spec):
    """Clusters within each class. They serve splitting and reporting, and never reach a learner."""

    features: FeatureName = "auto"
    per_class: Annotated[int, Field(ge=1, le=100)] | Literal["auto"] = 7
    """Clusters in each class; a small class gets fewer. `auto` takes the elbow of the k-means distances."""
    dimensions: Annotated[int, Field(ge=1, le=1024)] | Literal["auto"] = 10
    """PCA dimensions kept before k-means. `auto` takes the elbow of the explained variance."""

    def count(self, rows: int) -> int:
        """The most clusters that a class of this size gets."""
        return max(1, min(AUTO_PER_CLASS if self.per_class == "auto" else self.per_class, rows // _ROWS_PER_CLUSTER))

    def resolved(self, layout: Schema) -> Self:
        return self.replace(features=resolve_features(self.features, layout, "clusters.features"))


class SplitSpec(Spec):
    policy: SplitPolicy = "auto"
    test_size: float | None = Field(None, gt=0, lt=1)
    """Share of the labelled rows to test on (`holdout`, `coverage`; default 0.25)."""
    folds: int | None = Field(None, ge=2, le=100)
    """Number of folds (`kfold`, `coverage_kfold`; default 5)."""
    exclude_train: Exclusion | None = None
    """Clusters kept out of training (`coverage`): a count, or a list of cluster ids."""
    exclude_test: Exclusion | None = None
    """Clusters kept out of testing (`coverage`): a count, or a list of cluster ids."""
    refit: bool | None = None
    """Add a run that trains on every label. On by default when `auto` picks folds and all labels are used."""

    def resolved(self, label_counts: LabelCounts, *, all_labels: bool) -> Self:
        units = label_counts.testable if label_counts.groups is None else label_counts.groups
        policy = self._automatic(label_counts) if self.policy == "auto" else self.policy
        for option, policies in _OPTIONS.items():
            if getattr(self, option) is not None and policy not in policies:
                raise BadSpec(f"split.{option}", f"applies to {' and '.join(map(repr, policies))}, not to '{policy}'")
        if policy == "given" and not label_counts.test_rows:
            raise BadSpec("split.policy", "'given' needs labelled rows in the dataset's own test part; use 'auto'")
        if self.refit and not all_labels:
            raise BadSpec("split.refit", "a refit trains on every label, so it needs labels.policy 'all'")
        if self.folds and self.folds > (most := max(2, units + label_counts.chosen)):
            raise BadSpec("split.folds", f"must be from 2 to {most}, the number of labelled rows or groups")
        if self.test_size and label_counts.testable * self.test_size < min(label_counts.testable, 1):
            raise BadSpec("split.test_size", f"must be at least 1/{label_counts.testable}, or no row would be tested")

        split = self.replace(policy=policy).with_defaults(
            refit=self.policy == "auto" and policy == "coverage_kfold" and all_labels
        )
        if policy in _OPTIONS["folds"]:
            return split.with_defaults(folds=max(2, min(5, units)))
        if policy == "coverage":
            split = split.with_defaults(exclude_train=0, exclude_test=0)
        return split.with_defaults(test_size=0.25) if policy in _OPTIONS["test_size"] else split

    def _automatic(self, label_counts: LabelCounts) -> SplitPolicy:
        if self.folds is not None:
            return "coverage_kfold"
        if any(getattr(self, option) is not None for option in _OPTIONS):
            return "coverage"
        if label_counts.test_rows:
            return "given"
        if not label_counts.testable:
            return "none"
        return "coverage" if label_counts.labelled >= _ENOUGH_FOR_ONE_SPLIT else "coverage_kfold"

    @property
    def exclusions(self) -> dict[str, Exclusion]:
        return {field: getattr(self, field) or 0 for field in ("exclude_train", "exclude_test")}

    def check_exclusions(self, clusters: int) -> None:
        """Against the most clusters that the dataset can have."""
        named: set[int] = set()
        counted = 0
        for field, wanted in self.exclusions.items():
            if isinstance(wanted, int):
                counted += wanted
            elif named & set(wanted) or max(wanted, default=0) >= clusters:
                raise BadSpec(f"split.{field}", f"takes ids from 0 to {clusters - 1}, each on one side only")
            else:
                named |= set(wanted)
            if counted + len(named) >= clusters:
                raise BadSpec(f"split.{field}", f"must leave some clusters, and there are at most {clusters}")

    def training_labels(self, label_counts: LabelCounts) -> int:
        """How many labelled rows every fold trains on, unless groups force another cut."""
        rows = label_counts.testable
        if self.policy == "given":
            return label_counts.labelled - label_counts.test_rows
        if self.policy == "bootstrap":
            # The distinct rows of a draw number 0.632 n, give or take 0.31 sqrt(n).
            return label_counts.chosen + round(max(0, 0.632 * rows - math.sqrt(rows)))
        return label_counts.labelled - (
            math.ceil(rows / self.folds) if self.folds else round(rows * (self.test_size or 0))
        )
