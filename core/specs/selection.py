"""A request for the items to label next."""

from typing import Literal, Self

from pydantic import Field

from core.errors import BadSpec
from core.specs.base import UNSET, Auto, Id, Seed, Spec, Text
from core.specs.dataset import Summary
from core.specs.features import FeatureName, resolve_features
from core.specs.labels import CENTROID_POLICIES, DEFAULT_POLICY, MAX_ROWS, SelectionPolicy

# These two follow what a trained model believes.
_GUIDED_POLICIES = ("uncertain", "rare")


class SelectionSpec(Spec):
    dataset: Id
    budget: int = Field(ge=1, le=MAX_ROWS)
    """Number of items to ask for."""
    policy: Auto[Literal[SelectionPolicy, "uncertain", "rare"]] = UNSET
    """By default `rare` with a `rare_class`, `uncertain` with a `run`, else the default label policy."""
    features: FeatureName = "auto"
    centres: int | None = Field(None, ge=1, le=MAX_ROWS)
    """Clusters that the budget is spread over (`vcnn`, `centroid`, `kmeans`); null is one per item."""
    audit_share: float = Field(0.2, ge=0, le=1)
    """Share of the items that are drawn at random, to test on. Policy `random` makes it 1."""
    seed: Seed = 0
    label_version: int | None = Field(None, ge=1, lt=2**31)
    """The version of the labels to take into account; by default the newest."""
    run: Id | None = None
    """The run whose model guides `uncertain` and `rare`."""
    rare_class: Text | None = None
    """The class that `rare` looks for."""

    def resolved(self, data: Summary) -> Self:
        """This spec with every default filled in. Raises BadSpec where it cannot work on this dataset."""
        policy = self.policy or ("rare" if self.rare_class is not None else "uncertain" if self.run else DEFAULT_POLICY)
        self._check_options(policy)
        unlabelled = data.layout.rows - data.label_counts.labelled
        if not unlabelled:
            raise BadSpec("dataset", "every row has a label already; to simulate a budget, set labels.budget in a job")
        if self.budget > unlabelled:
            raise BadSpec("budget", f"must be from 1 to {unlabelled}, the number of unlabelled rows")
        return self.replace(
            policy=policy,
            features=resolve_features(self.features, data.layout, "features"),
            audit_share=1.0 if policy == "random" else self.audit_share,
            label_version=data.label_version,
        )

    def _check_options(self, policy: str) -> None:
        for option, policies in (
            ("centres", CENTROID_POLICIES),
            ("run", _GUIDED_POLICIES),
            ("rare_class", ("rare",)),
        ):
            if getattr(self, option) is not None and policy not in policies:
                raise BadSpec(option, f"applies to {', '.join(map(repr, policies))} only, not to '{policy}'")
        if policy in _GUIDED_POLICIES and self.run is None:
            raise BadSpec("run", f"policy '{policy}' needs a model; give the id of a run that succeeded")
        if policy == "rare" and self.rare_class is None:
            raise BadSpec("rare_class", "policy 'rare' needs the name of the class to look for")
