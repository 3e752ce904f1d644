"""Which of the training labels a run may see."""

from typing import Literal, Self

from pydantic import Field

from core.errors import BadSpec
from core.specs.base import UNSET, Auto, Spec
from core.specs.dataset import Schema
from core.specs.features import FeatureName, resolve_features

# Policies that look at features alone. They also serve real selections.
SelectionPolicy = Literal["random", "vcnn", "centroid", "kmeans", "herding"]
LabelPolicy = Literal["all", "stratified", SelectionPolicy]

DEFAULT_POLICY: SelectionPolicy = "kmeans"
CENTROID_POLICIES = ("vcnn", "centroid", "kmeans")
MAX_ROWS = 100_000_000


class LabelSpec(Spec):
    """Simulates a labelling budget by hiding the other labels."""

    policy: Auto[LabelPolicy] = UNSET
    """`all` by default; with a `budget` or `fraction`, the default selection policy."""
    budget: int | None = Field(None, ge=2, le=MAX_ROWS)
    """Number of rows that keep their label."""
    fraction: float | None = Field(None, gt=0, le=1)
    """The budget as a share of each fold's labelled training rows."""
    centres: int | None = Field(None, ge=1, le=MAX_ROWS)
    """Clusters that the budget is spread over (`vcnn`, `centroid`, `kmeans`); null is one per row."""
    features: FeatureName = "auto"

    def rows(self, available: int) -> int:
        """The budget in rows, out of `available` labelled training rows."""
        return self.budget or round(available * (self.fraction or 1))

    def resolved(self, layout: Schema) -> Self:
        given = [name for name in ("budget", "fraction") if getattr(self, name) is not None]
        policy = self.policy or (DEFAULT_POLICY if given else "all")
        if policy == "all" and given:
            raise BadSpec(f"labels.{given[0]}", "policy 'all' uses every label; drop this or pick another policy")
        if policy != "all" and len(given) != 1:
            raise BadSpec("labels.budget", f"policy '{policy}' needs either budget or fraction, and not both")
        if self.centres is not None and policy not in CENTROID_POLICIES:
            raise BadSpec("labels.centres", f"applies to {', '.join(map(repr, CENTROID_POLICIES))} only")
        return self.replace(policy=policy, features=resolve_features(self.features, layout, "labels.features"))

    def check_budget(self, available: int, classes: int) -> None:
        least = classes if self.policy == "stratified" else 2
        if self.policy != "all" and not least <= self.rows(available) <= available:
            raise BadSpec(
                "labels.budget" if self.budget else "labels.fraction",
                f"asks for {self.rows(available)} labels; policy '{self.policy}' can take from {least} to "
                f"{available} here, the labelled training rows of {classes} classes",
            )
