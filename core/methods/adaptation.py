"""The fields and rules of every method that adapts to a target."""

from typing import Literal, Self

from pydantic import Field

from core.data.labels import match_classes
from core.errors import BadSpec
from core.specs.base import UNSET, Auto, Id
from core.specs.dataset import Schema, Summary
from core.specs.experiment import ExperimentSpec, SummaryOf
from core.specs.split import SplitSpec
from core.wording import format_list

_HOLDS = {"images": "holds images", "table": "is a table"}


def source_split(source: Summary) -> SplitSpec:
    """The source rows that are held out to measure source accuracy: its own test part, or else a tenth."""
    if 0 < source.label_counts.test_rows < source.label_counts.labelled:
        return SplitSpec(policy="given")
    return SplitSpec(policy="holdout", test_size=0.1)


class AdaptationSpec(ExperimentSpec):
    target: Id
    """The dataset to adapt to. It needs no labels, and any that it has only score the model."""
    target_label_version: int | None = Field(None, ge=1, lt=2**31)
    """The version of the target's labels to score on; by default the newest."""
    on_collapse: Auto[Literal["source_only", "fail", "note"]] = UNSET
    """On signs that adapting did harm: deliver the `source_only` model, `fail`, or keep it with a `note`."""

    @property
    def target_pin(self) -> tuple[str | None, int | None]:
        return self.target, self.target_label_version

    def domain_defaults(self, source: Schema, target: Schema) -> Self:
        """Resolve those of the method's own fields that depend on both domains."""
        return self

    def resolved_among(self, summary_of: SummaryOf) -> Self:
        source = summary_of(self.dataset, self.label_version)
        try:
            target = summary_of(self.target, self.target_label_version)
        except BadSpec as fault:
            raise BadSpec("target" if fault.field == "dataset" else "target_label_version", fault.reason) from None
        self._check_domains(source, target)

        pair = source.layout.joined(target.layout)
        # To the shared rules the source is an ordinary dataset, split in a way of its own.
        taught = self.replace(split=source_split(source)).resolved(source.model_copy(update={"layout": pair}))
        labels = self.labels.resolved(source.layout)
        split = self.split.resolved(target.label_counts, all_labels=labels.policy == "all")
        if not target.label_counts.labelled and split.policy != "none":
            raise BadSpec("split", "applies to the target, which has no labels to test on; drop it")
        # `auto` would send small colour images through a pretrained network, which takes longer than the run.
        cheap = self.clusters.features == "auto" and target.layout.small_images
        clusters = (self.clusters.replace(features="hog") if cheap else self.clusters).resolved(target.layout)
        taught = taught.replace(
            target_label_version=target.label_version, clusters=clusters, split=split, labels=labels
        )
        return taught.with_defaults(on_collapse="source_only").domain_defaults(source.layout, target.layout)

    def _check_domains(self, source: Summary, target: Summary) -> None:
        if self.target == self.dataset:
            raise BadSpec("target", "it is the source itself; name another dataset, or use another method")
        if source.layout.kind != target.layout.kind:
            kinds = f"it {_HOLDS[target.layout.kind]}, and the source {_HOLDS[source.layout.kind]}"
            raise BadSpec("target", f"{kinds}; use two sets of images, or two tables")
        columns = {"source": source.layout.columns or {}, "target": target.layout.columns or {}}
        folded = {side: set(map(str.casefold, names)) for side, names in columns.items()}
        if differences := [
            f"only the {side} has {format_list(own)}"
            for side, other in (("source", "target"), ("target", "source"))
            if (own := [name for name in columns[side] if name.casefold() not in folded[other]])
        ]:
            cure = "give them the same names, or upload again with ignore_columns"
            raise BadSpec("target", f"the columns differ: {', and '.join(differences)}; {cure}")
        names = list(target.label_counts.classes)
        found = match_classes(
            names, list(source.label_counts.classes), source.label_counts.exact or target.label_counts.exact
        )
        if source.label_counts.classes and (
            unknown := [name for name, at in zip(names, found, strict=True) if at is None]
        ):
            known = format_list(list(source.label_counts.classes), 10)
            cure = f"the source's classes are {known}; rename or remove the others"
            raise BadSpec("target", f"it has labels that the source lacks: {format_list(unknown)}; {cure}")
