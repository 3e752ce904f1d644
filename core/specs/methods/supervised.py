from typing import Literal

from core.specs.experiment import ExperimentSpec


class SupervisedSpec(ExperimentSpec):
    """Learns from the labelled rows alone."""

    method: Literal["supervised"] = "supervised"
    model: Literal["logistic"] = "logistic"
