"""The fields of every method that runs on the training loop."""

from math import ceil
from typing import Literal, Self

from pydantic import Field

from core.errors import BadSpec
from core.specs.base import UNSET, Auto
from core.specs.dataset import Summary
from core.specs.experiment import ExperimentSpec

Precision = Literal["auto", "float32", "bfloat16"]

MAX_EPOCHS = 100_000
MAX_STEPS = 10_000_000


class NeuralSpec(ExperimentSpec):
    """A field left null takes a default that follows from the method and the data."""

    epochs: Auto[int] = Field(UNSET, ge=1, le=MAX_EPOCHS)
    """Passes over the training rows. By default a small dataset gets more of them."""
    batch_size: Auto[int] = Field(UNSET, ge=1, le=4096)
    """Rows in one step."""
    learning_rate: Auto[float] = Field(UNSET, gt=0, le=1e6)
    """The step size, at its peak."""
    schedule: Auto[Literal["constant", "trapezoid", "annealed"]] = UNSET
    """`trapezoid` warms the learning rate up, holds it, and lets it fall to zero. `annealed` is DANN's decay."""
    precision: Auto[Precision] = UNSET
    """Of matrix products. `auto` is `bfloat16` where the hardware has it, else `float32`."""
    dropout: Auto[float] = Field(UNSET, ge=0, le=0.9)
    """Share of the classifier's hidden units that each training row goes without."""
    equalize: Auto[float] = Field(UNSET, ge=0, le=1)
    """How far the classifier's images are evened out in brightness; 1 is fully. For `pixels` only."""
    warp: Auto[float] = Field(UNSET, ge=0, le=3)
    """Strength of the random warps of the classifier's training images; 0 is none. For `pixels` only."""
    input_noise: Auto[float] = Field(UNSET, ge=0, le=3)
    """Standard deviation of the noise on the classifier's training inputs (pixels: 0 to 1; else z-scores)."""

    @property
    def neural(self) -> bool:
        return True

    def require_pixels(self, *fields: str) -> None:
        """Refuse those of `fields` that are switched on, unless the learner sees pixels."""
        for field in fields:
            if getattr(self, field) and self.features != "pixels":
                raise BadSpec(field, f"applies to the features 'pixels' only, and these are '{self.features}'; drop it")

    def check_steps(self, rows: int) -> Self:
        """Refuse a resolved spec whose passes over `rows` would never end."""
        if self.epochs * rows / self.batch_size > MAX_STEPS:
            raise BadSpec("epochs", f"a run takes at most {MAX_STEPS:,} steps; lower this, or raise batch_size")
        return self

    def labelled_rows(self, data: Summary, pool_rows: int) -> int:
        """How many of the `pool_rows` training rows keep their label."""
        return self.labels.rows(pool_rows - (data.layout.rows - data.label_counts.labelled))


def epochs_for(steps: int, rows: int, batch_size: int) -> int:
    """The fewest passes over `rows` that take `steps` steps."""
    return min(ceil(steps / max(rows / batch_size, 1)), MAX_EPOCHS)
