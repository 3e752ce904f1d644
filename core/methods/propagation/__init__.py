from typing import Literal

from pydantic import Field

from core.methods import Method
from core.specs.experiment import ExperimentSpec


class PropagationSpec(ExperimentSpec):
    """Spreads labels over a neighbour graph, and blends the result with supervised learners."""

    method: Literal["propagation"] = "propagation"
    neighbours: int = Field(10, ge=2, le=50)
    """Edges from each row to its nearest rows."""
    dimensions: int = Field(64, ge=1, le=256)
    """The most principal components in which the graph measures distance."""
    alpha: float = Field(0.99, gt=0, le=0.999)
    """How far labels spread: about 1 / (1 - alpha) steps. Where labels are dense, they spread less."""
    blend: bool = True
    """Weigh the graph against supervised learners by cross-validation. False leaves the graph alone."""


METHOD = Method(PropagationSpec, "core.methods.propagation.model")
