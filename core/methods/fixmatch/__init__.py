"""FixMatch's spec, with its defaults for pixels and for other features."""

from typing import Literal, Self

from pydantic import Field

from core.errors import BadSpec
from core.methods import Method
from core.specs.base import UNSET, Auto
from core.specs.dataset import Summary
from core.specs.neural import NeuralSpec, epochs_for


class FixMatchSpec(NeuralSpec):
    """Predictions on clean rows teach a network on augmented ones. It starts from `propagation`'s labels."""

    method: Literal["fixmatch"] = "fixmatch"
    start: Literal["propagation", "labels"] = "propagation"
    """What teaches first: `propagation`'s scores for every row, or the labelled rows alone."""
    anchor: Auto[float] = Field(UNSET, ge=0, le=1)
    """The weight of `propagation`, in the pseudo-labels and in the model; 0 leaves the network alone."""
    focus: Auto[float] = Field(UNSET, ge=0, le=4)
    """Further rows in a step, as a multiple of `batch_size`, from those that `propagation` is least sure of."""
    threshold: Auto[float] = Field(UNSET, ge=0, le=1)
    """The confidence from which a pseudo-label teaches."""
    soft: Auto[bool] = UNSET
    """Whether a pseudo-label is the teacher's probabilities, or else its likeliest class."""
    averaging: float = Field(0.99, ge=0, le=0.9999)
    """How much of itself the teacher, a running mean of the network's weights, keeps in a step; 0 is no averaging."""

    def method_defaults(self, data: Summary, pool_rows: int) -> Self:
        self.require_pixels("equalize", "warp")
        pixels, batch_size = self.features == "pixels", self.batch_size or 32
        spec = self._started().with_defaults(
            epochs=epochs_for(1500 if pixels else 1000, pool_rows, batch_size),
            batch_size=batch_size,
            learning_rate=3e-3,
            schedule="trapezoid",
            precision="auto" if pixels else "float32",
            dropout=0.0,
            equalize=0.5 if pixels else 0.0,
            warp=0.75 if pixels else 0.0,
            input_noise=0.0 if pixels else 0.3,
        )
        return spec.check_steps(pool_rows)

    def _started(self) -> Self:
        if self.start == "propagation":
            return self.with_defaults(anchor=0.5, focus=1.0, threshold=0.0, soft=True)
        for field in ("anchor", "focus"):
            if getattr(self, field):
                raise BadSpec(field, "needs start 'propagation', and this is 'labels'; drop one of the two")
        return self.with_defaults(anchor=0.0, focus=0.0, threshold=0.95, soft=False)


METHOD = Method(FixMatchSpec, "core.methods.fixmatch.model")
