from typing import Literal

from pydantic import Field

from core.methods import Method
from core.specs.experiment import ExperimentSpec


class TsvmSpec(ExperimentSpec):
    """A transductive support vector machine: it also keeps its margin clear of the unlabelled rows."""

    method: Literal["tsvm"] = "tsvm"
    kernel: Literal["rbf", "linear"] = "rbf"
    c: float = Field(10.0, ge=1e-3, le=1e4)
    """The cost of a labelled row inside the margin. Features are scaled to about unit length."""
    unlabelled_weight: float = Field(1.0, ge=0, le=100)
    """The final weight of all unlabelled rows against all labelled ones. 0 gives a plain SVM."""
    rank: int = Field(512, ge=2, le=2048)
    """The most features in the fit: Nystroem landmarks for `rbf`, principal components for `linear`."""


METHOD = Method(TsvmSpec, "core.methods.tsvm.model")
