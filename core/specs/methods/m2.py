from typing import Literal

from core.specs.experiment import ExperimentSpec


class M2Spec(ExperimentSpec):
    """The semi-supervised variational autoencoder M2, with a choice of prior and divergence."""

    method: Literal["m2"] = "m2"

    @property
    def neural(self) -> bool:
        return True
