"""The fields that every method's spec has."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, JsonValue

from core.errors import BadSpec
from core.specs.base import Id, Seed, Spec, Text
from core.specs.dataset import Summary
from core.specs.features import FeatureName, resolve_features
from core.specs.labels import LabelSpec
from core.specs.split import ClusterSpec, SplitSpec

MAX_RUNS = 10_000
# These describe the job as a whole, so a grid cannot vary them and a run's spec leaves them out.
JOB_FIELDS = {"name", "seeds", "grid", "priority", "device"}
Device = Literal["auto", "cpu", "cuda"]


def _distinct(seeds: list[int]) -> list[int]:
    if len(set(seeds)) < len(seeds):
        raise ValueError("must not repeat a seed")
    return seeds


Seeds = Annotated[list[Seed], Field(min_length=1, max_length=MAX_RUNS), AfterValidator(_distinct)]
Grid = dict[Text, Annotated[list[JsonValue], Field(min_length=1)]]
SummaryOf = Callable[[str, int | None], Summary]
"""Describes a dataset at a label version, or at its newest."""


class ExperimentSpec(Spec):
    name: Text | None = None
    """Shown in lists and reports."""
    dataset: Id
    """A built-in id or the id of an upload."""
    label_version: int | None = Field(None, ge=1, lt=2**31)
    """The version of the labels to use; by default the newest."""
    method: Any
    features: FeatureName = "auto"
    """What the learner sees."""
    clusters: ClusterSpec = ClusterSpec()
    split: SplitSpec = SplitSpec()
    labels: LabelSpec = LabelSpec()
    seeds: Seeds = [0]
    """Each cell runs once per seed, and its figures are means over them."""
    grid: Grid | Annotated[list[Grid], Field(min_length=1)] | None = None
    """Dotted field names with the values to try, or a list of such grids."""
    priority: int = Field(0, ge=-100, le=100)
    """Among one owner's jobs, the highest goes first. Owners take turns whatever it is."""
    device: Device = "auto"
    """Where the runs must train. `auto` is whichever worker is free."""

    @property
    def neural(self) -> bool:
        """Whether the learner takes the pixels of small images by default."""
        return False

    @property
    def free_in_pack(self) -> set[str]:
        """The fields in which runs that train as one batched model may differ. Empty if the method has no packs."""
        return set()

    @property
    def is_baseline(self) -> bool:
        """Whether the model is the very one that others are compared with."""
        return False

    @property
    def target_pin(self) -> tuple[str | None, int | None]:
        """The dataset that the method adapts to, if any, and the version of its labels."""
        return None, None

    def method_defaults(self, data: Summary, pool_rows: int) -> Self:
        """Resolve the method's own fields. The shared ones are resolved; `pool_rows` rows will train."""
        return self

    def resolved_among(self, summary_of: SummaryOf) -> Self:
        """This spec, resolved on the datasets that it names."""
        return self.resolved(summary_of(self.dataset, self.label_version))

    def resolved(self, data: Summary) -> Self:
        """This spec with every default filled in. Raises BadSpec where it cannot work on this dataset."""
        layout, label_counts = data.layout, data.label_counts
        if len(label_counts.classes) < 2:
            has = f"only the class '{next(iter(label_counts.classes))}'" if label_counts.classes else "no labels"
            raise BadSpec("dataset", f"it has {has}; post labels for at least two classes, then train")
        labels = self.labels.resolved(layout)
        split = self.split.resolved(label_counts, all_labels=labels.policy == "all")
        split.check_exclusions(sum(map(self.clusters.count, label_counts.classes.values())))
        available = split.training_labels(label_counts)
        if available < 2:
            cure = "post labels for training rows, or pick a split that pools both parts, such as 'coverage'"
            raise BadSpec(
                "split",
                f"policy '{split.policy}' leaves {available or 'no'} training labels; "
                + (
                    cure
                    if split.policy == "given"
                    else "label more rows of each class (or, to train untested, set split.policy to 'none')"
                ),
            )
        labels.check_budget(available, len(label_counts.classes))
        return self.replace(
            label_version=data.label_version,
            features=resolve_features(self.features, layout, "features", neural=self.neural),
            clusters=self.clusters.resolved(layout),
            split=split,
            labels=labels,
        ).method_defaults(data, layout.rows - label_counts.labelled + available)
