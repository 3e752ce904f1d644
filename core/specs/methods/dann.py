"""DANN's spec, with the defaults of its two recipes."""

from typing import Any, Literal, Self

from pydantic import Field

from core.data.labels import match_classes
from core.errors import BadSpec, some
from core.specs.base import Id
from core.specs.dataset import Census, Layout, Summary
from core.specs.experiment import SummaryOf
from core.specs.features import is_embedding
from core.specs.methods.neural import NeuralSpec, epochs_for
from core.specs.split import SplitSpec

_HOLDS = {"images": "holds images", "table": "is a table"}


def source_split(census: Census) -> SplitSpec:
    """The source rows that are held out to measure source accuracy: its own test part, or else a tenth."""
    if 0 < census.test_rows < census.labelled:
        return SplitSpec(policy="given")
    return SplitSpec(policy="holdout", test_size=0.1)


class DannSpec(NeuralSpec):
    """Domain-adversarial training: learns from the labels of `dataset`, the source, to predict `target`.

    `labels` applies to the source; `clusters` and `split` apply to the target.
    """

    method: Literal["dann"] = "dann"
    target: Id
    """The dataset to adapt to. It needs no labels, and any that it has only score the model."""
    target_label_version: int | None = Field(None, ge=1, lt=2**31)
    """The version of the target's labels to score on; by default the newest."""
    recipe: Literal["tuned", "paper"] = "tuned"
    """The network for `pixels`, and a named set of defaults for the fields that are left null."""
    reverse_validation: bool = False
    """Also train from the target back to the source, for a score that needs no target labels."""
    on_collapse: Literal["source_only", "fail", "note"] | None = None
    """On signs that adapting did harm: deliver the `source_only` model, `fail`, or keep it with a `note`."""
    adversarial: float | None = Field(None, ge=0, le=1e4)
    """The final lambda of the gradient reversal layer; 0 switches the adversarial term off."""
    consistency: float | None = Field(None, ge=0, le=1e4)
    """Weight with which confident predictions on clean target rows teach those on augmented ones."""
    invert: bool | Literal["auto"] | None = None
    """Turn half the training images into negatives. `auto` does if the domains differ in light on dark."""
    tint: float | None = Field(None, ge=0, le=2)
    """How much of its contrast each colour channel may lose in training; past 1 it may flip. For `pixels` only."""
    clutter: float | None = Field(None, ge=0, le=3)
    """Strength of the random patterns that modulate the contrast of training images. For `pixels` only."""
    zoom: float | None = Field(None, ge=0, le=0.9)
    """The share by which training images may grow or shrink. For `pixels` only."""
    optimiser: Literal["adam", "sgd"] | None = None
    """`sgd` has momentum 0.9."""
    clip_norm: float | None = Field(None, ge=0, le=1e6)
    """A longer gradient is cut to this length; 0 is no limit."""

    def resolved_among(self, summary_of: SummaryOf) -> Self:
        source = summary_of(self.dataset, self.label_version)
        try:
            target = summary_of(self.target, self.target_label_version)
        except BadSpec as fault:
            raise BadSpec("target" if fault.field == "dataset" else "target_label_version", fault.reason) from None
        self._check_domains(source, target)

        pair = source.layout.joined(target.layout)
        # To the shared rules the source is an ordinary dataset, split in a way of its own.
        taught = self.replace(split=source_split(source.census)).resolved(source.model_copy(update={"layout": pair}))
        labels = self.labels.resolved(source.layout)
        split = self.split.resolved(target.census, all_labels=labels.policy == "all")
        if not target.census.labelled and split.policy != "none":
            raise BadSpec("split", "applies to the target, which has no labels to test on; drop it")
        # `auto` would send small colour images through a pretrained network, which takes longer than the run.
        cheap = self.clusters.features == "auto" and target.layout.small_images
        clusters = (self.clusters.replace(features="hog") if cheap else self.clusters).resolved(target.layout)
        taught = taught.replace(
            target_label_version=target.label_version, clusters=clusters, split=split, labels=labels
        )
        # Where only one domain has colour, they differ in look, and colour says nothing about the class.
        pixels = taught.features == "pixels"
        unlike = pixels and source.layout.colour != target.layout.colour
        if self.recipe == "tuned" and unlike:
            return taught.with_defaults(equalize=0.5, tint=2.0, clutter=0.4)
        return taught.with_defaults(equalize=float(self.recipe == "tuned" and pixels), tint=0.0, clutter=0.0)

    def _check_domains(self, source: Summary, target: Summary) -> None:
        if self.target == self.dataset:
            raise BadSpec("target", "it is the source itself; name another dataset, or use another method")
        if source.layout.kind != target.layout.kind:
            kinds = f"it {_HOLDS[target.layout.kind]}, and the source {_HOLDS[source.layout.kind]}"
            raise BadSpec("target", f"{kinds}; use two sets of images, or two tables")
        columns = {"source": source.layout.columns or {}, "target": target.layout.columns or {}}
        folded = {side: set(map(str.casefold, names)) for side, names in columns.items()}
        if differences := [
            f"only the {side} has {some(own)}"
            for side, other in (("source", "target"), ("target", "source"))
            if (own := [name for name in columns[side] if name.casefold() not in folded[other]])
        ]:
            cure = "give them the same names, or upload again with ignore_columns"
            raise BadSpec("target", f"the columns differ: {', and '.join(differences)}; {cure}")
        names = list(target.census.classes)
        found = match_classes(names, list(source.census.classes), source.census.exact or target.census.exact)
        if source.census.classes and (unknown := [name for name, at in zip(names, found, strict=True) if at is None]):
            cure = f"the source's classes are {some(list(source.census.classes), 10)}; rename or remove the others"
            raise BadSpec("target", f"it has labels that the source lacks: {some(unknown)}; {cure}")

    def method_defaults(self, data: Summary, pool_rows: int) -> Self:
        self.require_pixels("equalize", "warp", "invert", "tint", "clutter", "zoom")
        steps, defaults = self._paper() if self.recipe == "paper" else self._tuned(data.layout)
        batch_size = self.batch_size or 64
        rows = self.labelled_rows(data, pool_rows)
        epochs = epochs_for(steps, rows, batch_size)
        return self.with_defaults(epochs=epochs, batch_size=batch_size, **defaults).check_steps(rows)

    def _paper(self) -> tuple[int, dict[str, Any]]:
        return 30_000 if self.features == "pixels" else 2000, {
            "on_collapse": "fail",
            "optimiser": "sgd",
            "learning_rate": 0.01,
            "schedule": "annealed",
            "clip_norm": 5.0,
            "precision": "float32",
            "adversarial": 1.0,
            "invert": False,
            **dict.fromkeys(("consistency", "dropout", "warp", "zoom", "input_noise"), 0.0),
        }

    def _tuned(self, layout: Layout) -> tuple[int, dict[str, Any]]:
        shared = {"optimiser": "adam", "learning_rate": 2e-3, "schedule": "trapezoid", "clip_norm": 5.0}
        shared |= {"on_collapse": "source_only"}
        if self.features == "pixels":
            return 2800, shared | {
                "precision": "auto",
                "adversarial": 0.3,
                "consistency": 1.0,
                "dropout": 0.0,
                "warp": 1.5,
                "zoom": 0.3,
                "invert": "auto",
                "input_noise": 0.0,
            }
        tabular = self.features == "columns" and not is_embedding(layout)
        return 600, shared | {
            "precision": "float32",
            # Aligning whole domains also aligns their class shares, which ruins good embeddings.
            "adversarial": 0.3 if tabular else 0.03,
            "consistency": 0.3 if tabular else 1.0,
            "dropout": 0.2,
            "input_noise": 0.4,
            "invert": False,
            **dict.fromkeys(("warp", "zoom"), 0.0),
        }
