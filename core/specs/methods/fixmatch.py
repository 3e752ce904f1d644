"""FixMatch's spec, with its defaults for pixels and for other features."""

from typing import Literal, Self

from pydantic import Field

from core.errors import BadSpec
from core.specs.dataset import Summary
from core.specs.methods.neural import NeuralSpec, epochs_for


class FixMatchSpec(NeuralSpec):
    """Confident predictions on clean rows teach a network on augmented ones. It starts from `propagation`'s labels."""

    method: Literal["fixmatch"] = "fixmatch"
    start: Literal["propagation", "labels"] = "propagation"
    """What teaches first: `propagation`'s scores for every row, or the labelled rows alone."""
    anchor: float | None = Field(None, ge=0, le=1)
    """The say that `propagation` keeps in the pseudo-labels to the end; at 1 the network only copies it."""
    threshold: float | None = Field(None, ge=0, le=1)
    """The confidence from which a pseudo-label teaches."""
    averaging: float = Field(0.99, ge=0, le=0.9999)
    """How much of itself the teacher, a running mean of the network's weights, keeps in a step; 0 is no averaging."""
    zoom: float | None = Field(None, ge=0, le=0.9)
    """The share by which training images may grow or shrink. For `pixels` only."""

    def method_defaults(self, data: Summary, pool_rows: int) -> Self:
        self.require_pixels("equalize", "warp", "zoom")
        if self.start == "labels" and self.anchor:
            raise BadSpec("anchor", "needs start 'propagation'; drop one of the two")
        pixels, batch_size = self.features == "pixels", self.batch_size or 64
        return self.with_defaults(
            epochs=epochs_for(6000 if pixels else 1000, pool_rows, batch_size),
            batch_size=batch_size,
            learning_rate=3e-3,
            schedule="trapezoid",
            precision="auto" if pixels else "float32",
            anchor=0.0 if self.start == "labels" else 0.5,
            threshold=0.8,
            dropout=0.0,
            equalize=0.5 if pixels else 0.0,
            warp=1.0 if pixels else 0.0,
            zoom=0.0,
            input_noise=0.0 if pixels else 0.3,
        ).check_steps(pool_rows)
