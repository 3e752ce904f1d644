from typing import Literal

from pydantic import Field

from core.methods import Method
from core.specs.experiment import ExperimentSpec


class SssvadSpec(ExperimentSpec):
    """Semi-supervised clustering in which every cluster weighs the features in its own way."""

    method: Literal["sssvad"] = "sssvad"
    clusters_per_class: int = Field(32, ge=1, le=64)
    """The most clusters that a class gets. Each starts at one of its labelled rows."""
    delta: float = Field(4.0, ge=0.01, le=1000)
    """How even the feature weights stay, in units of the mean feature variance."""
    gamma: float = Field(1.0, ge=0, le=100)
    """The weight of violated triplets against a cluster's dispersion."""
    iterations: int = Field(10, ge=1, le=200)
    """The most rounds of assignment and update."""


METHOD = Method(SssvadSpec, "core.methods.sssvad.model")
