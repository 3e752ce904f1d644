from typing import Literal, Self

from core.errors import BadSpec
from core.methods import Method
from core.specs.dataset import Summary
from core.specs.experiment import ExperimentSpec
from core.specs.neural import NeuralSpec, epochs_for

_NETWORK_FIELDS = [name for name in NeuralSpec.model_fields if name not in ExperimentSpec.model_fields]


class SupervisedSpec(NeuralSpec):
    """Learns from the labelled rows alone."""

    method: Literal["supervised"] = "supervised"
    model: Literal["logistic", "mlp", "smallnet"] = "logistic"
    """L2 logistic regression; M2's classifier, a network with one hidden layer; or a small convolutional network."""

    @property
    def neural(self) -> bool:
        return self.model != "logistic"

    @property
    def is_baseline(self) -> bool:
        return not self.neural

    def resolved(self, data: Summary) -> Self:
        if self.model != "smallnet" or self.features == "pixels":
            return super().resolved(data)
        if not data.layout.image:
            raise BadSpec("model", "'smallnet' needs images, and this dataset is a table; use 'logistic' or 'mlp'")
        if self.features != "auto":
            raise BadSpec("features", f"model 'smallnet' takes 'pixels'; drop this, or use 'mlp' on '{self.features}'")
        return self.replace(features="pixels").resolved(data)

    def method_defaults(self, data: Summary, pool_rows: int) -> Self:
        if not self.neural:
            for field in _NETWORK_FIELDS:
                if getattr(self, field) is not None:
                    raise BadSpec(field, "model 'logistic' has no such setting; drop it, or use model 'mlp'")
            return self
        self.require_pixels("equalize", "warp")
        pixels, batch_size = self.features == "pixels", self.batch_size or 128
        rows = self.labelled_rows(data, pool_rows)
        spec = self
        if self.model == "smallnet":
            spec = self.with_defaults(
                epochs=max(8, epochs_for(1000, rows, batch_size)), learning_rate=2e-3, equalize=0.0, warp=0.5
            )
        return spec.with_defaults(
            epochs=max(20, epochs_for(1500 if pixels else 500, rows, batch_size)),
            batch_size=batch_size,
            learning_rate=3e-3,
            schedule="trapezoid",
            precision="auto" if pixels else "float32",
            dropout=0.1,
            equalize=0.5 if pixels else 0.0,
            warp=1.0 if pixels else 0.0,
            input_noise=0.0 if pixels else 0.3,
        ).check_steps(rows)


METHOD = Method(SupervisedSpec, "core.methods.supervised.model")
