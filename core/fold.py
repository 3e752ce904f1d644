"""What one run may see of a dataset, and how its predictions are judged against the rest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.arrays import Ints, digest
from core.context import Context
from core.data.labels import UNLABELLED
from core.data.predictions import ROLES
from core.errors import BadData
from core.features.cache import CachedDataset
from core.features.encoder import Encoder
from core.methods import TrainingSet
from core.methods.logistic import fit_logistic, predict_logistic
from core.monitor import Monitor
from core.specs.experiment import ExperimentSpec
from core.specs.features import is_embedding, versioned
from core.specs.results import Evaluation
from core.validation.clusters import Clusters
from core.validation.split import Split
from core.validation.tally import tally_classes, tally_clusters
from core.wording import format_list, quoted

_CLUSTERS_TO_NAME = 20


@dataclass(frozen=True)
class Fold:
    dataset: CachedDataset
    split: Split
    visible: Ints
    """The rows of the pool that keep their label. A target has none."""

    @cached_property
    def known(self) -> Ints:
        """The dataset's classes that have a visible label. A method knows of no others."""
        return np.unique(self.dataset.labels.y[self.visible])

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.dataset.labels.classes[index] for index in self.known)

    @cached_property
    def labels_hash(self) -> str:
        return digest(self.visible, np.searchsorted(self.known, self.dataset.labels.y[self.visible]))

    @cached_property
    def roles(self) -> Ints:
        roles = np.full(len(self.dataset), ROLES.index("test"))
        roles[self.split.pool] = ROLES.index("unlabelled")
        roles[self.visible] = ROLES.index("labelled")
        return roles

    @property
    def repeats(self) -> Ints:
        return np.bincount(self.split.pool, minlength=len(self.dataset))

    @cached_property
    def _trained(self) -> Ints:
        """The labelled rows on the training side, whether or not a budget hides their label."""
        return np.flatnonzero(self.dataset.labels.labelled & (self.repeats > 0))

    def check_classes(self, monitor: Monitor) -> None:
        if len(self.known) < 2:
            raise BadData(
                f"The {len(self.visible)} training labels hold fewer than two classes. Label more rows, raise "
                "labels.budget, or use labels.policy 'stratified'."
            )
        seen = set(self.classes)
        if unseen := [name for name in self.dataset.labels.classes if name not in seen]:
            monitor.note(f"No training label for {format_list(unseen)}, so the model never predicts that.")

    def check_split(self, monitor: Monitor) -> None:
        for note in self.split.notes:
            monitor.note(note)
        if withheld := int((self.roles == ROLES.index("test")).sum()) - len(self.split.test):
            monitor.note(f"{withheld} unlabelled rows share a group with test rows, so they did not train.")
        groups = self.dataset.groups
        if shared := int(np.isin(groups[self.split.test], groups[self.split.pool]).sum()):
            monitor.note(
                f"In the dataset's own split, {shared} test rows share a group with training rows or are copies "
                "of them, which flatters accuracy. Split policy 'coverage' keeps groups together."
            )

    def check_clusters(self, clusters: Clusters, monitor: Monitor) -> None:
        unseen = clusters.count(self.split.test) * (clusters.count(self._trained) == 0)
        classes = self.dataset.labels.classes
        if names := [f"{id} ({quoted(classes[clusters.class_of[id]])})" for id in np.flatnonzero(unseen)]:
            monitor.note(
                "Clusters that have test rows and no training rows: "
                f"{format_list(names, _CLUSTERS_TO_NAME, show=str)}. "
                f"They hold {unseen.sum()} of the {len(self.split.test)} test rows."
            )

    def training_set(self, encoder: Encoder, spec: ExperimentSpec, context: Context) -> TrainingSet:
        """The pool's features and the visible labels: all that a method gets."""
        labels, pool = self.dataset.labels, self.split.pool
        shown = np.isin(pool, self.visible)
        return TrainingSet(
            x=encoder.encode(self.dataset, pool, context),
            y=np.where(shown, np.searchsorted(self.known, labels.y[pool]), UNLABELLED),
            sampled=shown & ~labels.chosen[pool] & (spec.labels.policy in ("all", "random")),
            features=spec.features,
            stratified=spec.labels.policy == "stratified",
            embedding=is_embedding(self.dataset.inputs.layout),
        )

    def baseline(self, train_set: TrainingSet, encoder: Encoder, context: Context) -> Ints:
        """The labels-only baseline's answers on the test rows. Cached: a grid's cells mostly share them."""
        if len(self.split.test) == 0:
            return np.zeros(0, int)

        def answer() -> Ints:
            x = encoder.encode(self.dataset, self.split.test, context)
            return predict_logistic(fit_logistic(train_set), x).argmax(1).astype(np.int16)

        name = f"baseline-{versioned(train_set.features)}-{self.split.digest()}-{self.labels_hash}"
        return self.dataset.cached(name, answer)

    def evaluate(self, clusters: Clusters, predicted: Ints, baseline: Ints) -> Evaluation:
        """`predicted` and `baseline` give each test row one of the dataset's classes."""
        labels, trained, test = self.dataset.labels, self._trained, self.split.test
        return Evaluation(
            classes=tally_classes(labels.classes, labels.y[trained], labels.y[test], predicted, baseline),
            clusters=tally_clusters(self.dataset, clusters, trained, test, predicted),
            train_coverage=clusters.coverage(trained),
            test_coverage=clusters.coverage(test),
        )
