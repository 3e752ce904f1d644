"""M2's spec, with the defaults of its two recipes."""

from dataclasses import dataclass
from math import ceil, inf
from typing import Any, Literal, Self

from pydantic import Field

from core.errors import BadSpec
from core.methods import Method
from core.specs.base import UNSET, Auto
from core.specs.dataset import Summary
from core.specs.neural import NeuralSpec, epochs_for

PriorName = Literal["normal", "beta_1_1", "beta_1_2", "beta_2_1", "lognormal", "cauchy", "exponential"]
DivergenceName = Literal[
    "kl",
    "reverse_kl",
    "total_variation",
    "pearson",
    "neyman",
    "hellinger",
    "jeffrey",
    "jensen_shannon",
    "jensen_shannon_weighted",
    "gan",
    "alpha",
]


@dataclass(frozen=True)
class DivergenceTraits:
    beta: float
    """The weight that `tuned` gives it on pixels."""
    min_variance: float = 0.01
    max_variance: float = inf
    """The posterior variances between which it is finite and accurate, with a margin."""


DIVERGENCE_TRAITS: dict[DivergenceName, DivergenceTraits] = {
    "kl": DivergenceTraits(beta=4.0),
    "reverse_kl": DivergenceTraits(beta=3.0),
    "total_variation": DivergenceTraits(beta=7.0),
    "pearson": DivergenceTraits(beta=1.0, min_variance=0.55),
    "neyman": DivergenceTraits(beta=1.0, max_variance=1.8),
    "hellinger": DivergenceTraits(beta=8.0),
    "jeffrey": DivergenceTraits(beta=1.5),
    "jensen_shannon": DivergenceTraits(beta=16.0, max_variance=3.0),
    "jensen_shannon_weighted": DivergenceTraits(beta=16.0, max_variance=3.0),
    "gan": DivergenceTraits(beta=8.0, max_variance=3.0),
    "alpha": DivergenceTraits(beta=2.0, min_variance=0.7),
}

_TUNED_BATCH_SIZE = 256


class M2Spec(NeuralSpec):
    """The semi-supervised variational autoencoder M2, with a choice of prior and divergence."""

    method: Literal["m2"] = "m2"
    prior: PriorName = "normal"
    """The distribution of each latent dimension."""
    divergence: DivergenceName = "kl"
    """What holds the posterior to the prior. It is taken per latent dimension and summed."""
    recipe: Literal["tuned", "paper"] = "tuned"
    """A named set of defaults for the fields that are left null."""
    binarize: bool = False
    """Draw each pixel anew at every step, as 1 with its grey level's probability. For `pixels` only."""
    beta: Auto[float] = Field(UNSET, ge=0, le=1e4)
    """Weight of the divergence."""
    alpha: Auto[float] = Field(UNSET, ge=0, le=1e7)
    """Weight of the classifier's cross-entropy on the labelled rows."""
    min_variance: Auto[float] = Field(UNSET, gt=0, le=10)
    """Floor under the posterior's variance. Each divergence has a range that it must lie in."""
    latent_size: Auto[int] = Field(UNSET, ge=1, le=512)
    """Dimensions of z."""
    labelled_batch_size: Auto[int] = Field(UNSET, ge=1, le=4096)
    """Labelled rows in one step, beside the `batch_size` rows from the whole pool."""
    label_sum: Auto[Literal["all", "two"]] = UNSET
    """Sum an unlabelled row's bound over all classes, or estimate that sum without bias from two."""
    squash_latent: Auto[bool] = UNSET
    """Give the decoder asinh of z, centred and scaled by the prior's quartiles, in place of z."""
    class_shares: Auto[Literal["uniform", "estimated"]] = UNSET
    """The class prior p(y): equal shares, or shares estimated from the training pool."""
    balance: Auto[float] = Field(UNSET, ge=0, le=1e4)
    """Final weight with which a batch's mean prediction is held to the class prior; loosely, if that is uneven."""
    consistency: Auto[float] = Field(UNSET, ge=0, le=1e4)
    """Final weight with which confident predictions on clean rows teach those on warped or noisy ones."""

    @property
    def free_in_pack(self) -> set[str]:
        # A term with no weight is not computed, so a pack has it in all runs or in none.
        weighted = {term for term in ("balance", "consistency") if getattr(self, term)}
        return {"prior", "divergence", "min_variance", "beta", "alpha"} | weighted

    def method_defaults(self, data: Summary, pool_rows: int) -> Self:
        self.require_pixels("binarize", "equalize", "warp")
        traits = DIVERGENCE_TRAITS[self.divergence]
        low, high = traits.min_variance, traits.max_variance
        if self.min_variance is not None and not low <= self.min_variance < high:
            allowed = f"at least {low}" + (f" and under {high}" if high < inf else "")
            raise BadSpec("min_variance", f"must be {allowed} for the divergence '{self.divergence}'")
        recipe = self._paper if self.recipe == "paper" else self._tuned
        return self.with_defaults(**recipe(data, pool_rows)).check_steps(pool_rows)

    def _paper(self, data: Summary, pool_rows: int) -> dict[str, Any]:
        batch_size, labelled_batch_size = self.batch_size or 64, self.labelled_batch_size or 64
        labelled_batches = ceil(self.labelled_rows(data, pool_rows) / labelled_batch_size)
        return {
            "epochs": max(100, epochs_for(3000, pool_rows, batch_size)),
            "batch_size": batch_size,
            "labelled_batch_size": labelled_batch_size,
            "learning_rate": 3e-4,
            "schedule": "constant",
            "precision": "auto",
            "dropout": 0.0,
            "equalize": 0.0,
            "warp": 0.0,
            "input_noise": 0.0,
            "beta": 1.0,
            "alpha": min(ceil(pool_rows / batch_size) / labelled_batches / 10, 1e7),
            "min_variance": 1.0,
            "latent_size": 32,
            "label_sum": "all",
            "squash_latent": False,
            "class_shares": "uniform",
            "balance": 0.0,
            "consistency": 0.0,
        }

    def _tuned(self, data: Summary, pool_rows: int) -> dict[str, Any]:
        traits, labels = DIVERGENCE_TRAITS[self.divergence], self.labelled_rows(data, pool_rows)
        batch_size = self.batch_size or _TUNED_BATCH_SIZE
        # A smaller batch is more uneven by chance, and right predictions should not be charged for that.
        batch_share = min(batch_size / _TUNED_BATCH_SIZE, 1.0)
        shared = {
            "batch_size": batch_size,
            "labelled_batch_size": min(max(labels // 16, 32), 128),
            "learning_rate": 3e-3,
            "schedule": "trapezoid",
            "min_variance": traits.min_variance,
            "latent_size": 32,
            "label_sum": "two",
            "squash_latent": True,
            "class_shares": "estimated",
        }
        # In both, alpha grows with the labels: the more there are, the less guesses should count beside them.
        if self.features == "pixels":
            return shared | {
                "epochs": max(24, epochs_for(600, pool_rows, batch_size)),
                "precision": "auto",
                "dropout": 0.1,
                "equalize": 0.9,
                "warp": 1.0,
                "input_noise": 0.0,
                "beta": traits.beta,
                "alpha": min(max(0.4 * labels, 80.0), 4e4),
                "balance": 1600 * batch_share,
                "consistency": 400.0,
            }
        return shared | {
            "epochs": max(24, epochs_for(400, pool_rows, batch_size)),
            "precision": "float32",
            "dropout": 0.1,
            "equalize": 0.0,
            "warp": 0.0,
            "input_noise": 0.2,
            "beta": traits.beta / 4,
            "alpha": min(max(float(labels), 20.0), 1e4),
            "balance": 5 * batch_share,
            "consistency": 15.0,
        }


METHOD = Method(M2Spec, "core.methods.m2.model")
