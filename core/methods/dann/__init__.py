"""DANN's spec, with the defaults of its two recipes."""

from typing import Any, Literal, Self

from pydantic import Field

from core.data.labels import match_classes as match_classes
from core.errors import BadSpec as BadSpec
from core.methods import Method
from core.methods.adaptation import AdaptationSpec
from core.specs.base import UNSET, Auto
from core.specs.base import Id as Id
from core.specs.dataset import LabelCounts as LabelCounts
from core.specs.dataset import Schema, Summary
from core.specs.experiment import SummaryOf as SummaryOf
from core.specs.features import is_embedding
from core.specs.neural import NeuralSpec, epochs_for
from core.specs.split import SplitSpec as SplitSpec
from core.wording import format_list as format_list


class DannSpec(AdaptationSpec, NeuralSpec):
    """Domain-adversarial training: learns from the labels of `dataset`, the source, to predict `target`.

    `labels` applies to the source; `clusters` and `split` apply to the target.
    """

    method: Literal["dann"] = "dann"
    recipe: Literal["tuned", "paper"] = "tuned"
    """The network for `pixels`, and a named set of defaults for the fields that are left null."""
    reverse_validation: bool = False
    """Also train from the target back to the source, for a score that needs no target labels."""
    adversarial: Auto[float] = Field(UNSET, ge=0, le=1e4)
    """The final lambda of the gradient reversal layer; 0 switches the adversarial term off."""
    consistency: Auto[float] = Field(UNSET, ge=0, le=1e4)
    """Weight with which confident predictions on clean target rows teach those on augmented ones."""
    invert: Auto[bool | Literal["auto"]] = UNSET
    """Turn half the training images into negatives. `auto` does if the domains differ in light on dark."""
    tint: Auto[float] = Field(UNSET, ge=0, le=2)
    """How much of its contrast each colour channel may lose in training; past 1 it may flip. For `pixels` only."""
    clutter: Auto[float] = Field(UNSET, ge=0, le=3)
    """Strength of the random patterns that modulate the contrast of training images. For `pixels` only."""
    zoom: Auto[float] = Field(UNSET, ge=0, le=0.9)
    """The share by which training images may grow or shrink. For `pixels` only."""
    optimiser: Auto[Literal["adam", "sgd"]] = UNSET
    """`sgd` has momentum 0.9."""
    clip_norm: Auto[float] = Field(UNSET, ge=0, le=1e6)
    """A longer gradient is cut to this length; 0 is no limit."""

    def domain_defaults(self, source: Schema, target: Schema) -> Self:
        # Where only one domain has colour, they differ in look, and colour says nothing about the class.
        pixels = self.features == "pixels"
        unlike = pixels and source.colour != target.colour
        if self.recipe == "tuned" and unlike:
            return self.with_defaults(equalize=0.5, tint=2.0, clutter=0.4)
        return self.with_defaults(equalize=float(self.recipe == "tuned" and pixels), tint=0.0, clutter=0.0)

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

    def _tuned(self, layout: Schema) -> tuple[int, dict[str, Any]]:
        shared = {"optimiser": "adam", "learning_rate": 2e-3, "schedule": "trapezoid", "clip_norm": 5.0}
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


METHOD = Method(DannSpec, "core.methods.dann.model")
