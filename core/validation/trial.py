"""What one run may see of a dataset, and how its predictions are judged against the rest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.arrays import Ints
from core.context import Context
from core.data.dataset import Dataset
from core.data.labels import UNLABELLED
from core.data.predictions import ROLES
from core.data.quoting import quoted
from core.domain import Domain
from core.errors import BadData, some
from core.features.encoder import Encoder, Source
from core.methods import Problem, Weights, method_named
from core.methods.logistic import fit_logistic, predict_logistic
from core.model import Model
from core.monitor import Monitor
from core.selection.budget import reveal
from core.specs.features import FeatureName, is_embedding
from core.specs.labels import LabelSpec
from core.specs.methods import MethodSpec
from core.specs.methods.supervised import SupervisedSpec
from core.specs.results import Adaptation, Counts, Evaluation
from core.validation.clusters import Clusters
from core.validation.split import Split, digest
from core.validation.tally import tally_classes, tally_clusters

_CLUSTERS_TO_NAME = 20

Controls = dict[str, Weights]
"""Models that are trained beside a run's own, only to judge it."""


@dataclass(frozen=True)
class Trial:
    dataset: Dataset
    source: Source
    split: Split
    visible: Ints
    """The rows of the pool that keep their label."""

    @staticmethod
    def of(domain: Domain, split: Split, spec: LabelSpec, context: Context) -> "Trial":
        dataset, source = domain.dataset, domain.source
        return Trial(dataset, source, split, reveal(source, dataset.labels, split.pool, spec, context))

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

    @property
    def counts(self) -> Counts:
        unlabelled = int((self.roles == ROLES.index("unlabelled")).sum())
        return Counts(labelled=len(self.visible), unlabelled=unlabelled, test=len(self.split.test))

    def check(self, clusters: Clusters, monitor: Monitor) -> None:
        """Refuse a trial that nothing can be learnt from, and note what limits this one."""
        self.check_classes(monitor)
        self.check_split(monitor)
        self._check_clusters(clusters, monitor)

    def check_classes(self, monitor: Monitor) -> None:
        if len(self.known) < 2:
            raise BadData(
                f"The {len(self.visible)} training labels hold fewer than two classes. Label more rows, raise "
                "labels.budget, or use labels.policy 'stratified'."
            )
        seen = set(self.classes)
        if unseen := [name for name in self.dataset.labels.classes if name not in seen]:
            monitor.note(f"No training label for {some(unseen)}, so the model never predicts that.")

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

    def _check_clusters(self, clusters: Clusters, monitor: Monitor) -> None:
        unseen = clusters.count(self.split.test) * (clusters.count(self._trained) == 0)
        classes = self.dataset.labels.classes
        if names := [f"{id} ({quoted(classes[clusters.class_of[id]])})" for id in np.flatnonzero(unseen)]:
            monitor.note(
                f"Clusters that have test rows and no training rows: {some(names, _CLUSTERS_TO_NAME, show=str)}. "
                f"They hold {unseen.sum()} of the {len(self.split.test)} test rows."
            )

    def encoder(self, features: FeatureName) -> Encoder:
        return Encoder.fit(features, self.source, self.split.pool)

    def problem(self, encoder: Encoder, spec: LabelSpec, context: Context) -> Problem:
        """The pool's features and the visible labels: all that a method gets."""
        labels, pool = self.dataset.labels, self.split.pool
        shown = np.isin(pool, self.visible)
        return Problem(
            x=encoder.encode(self.source, pool, context),
            y=np.where(shown, np.searchsorted(self.known, labels.y[pool]), UNLABELLED),
            sampled=shown & ~labels.chosen[pool] & (spec.policy in ("all", "random")),
            features=encoder.features,
            stratified=spec.policy == "stratified",
            embedding=is_embedding(self.source.inputs.layout),
        )

    def train(self, problem: Problem, spec: MethodSpec, context: Context) -> tuple[Weights, Controls]:
        return method_named(spec.method).train(problem, spec, context), {}

    def review(
        self, problem: Problem, model: Model, controls: Controls, answers: Ints, context: Context
    ) -> tuple[Ints, Adaptation | None]:
        """What a model's `answers` for all rows are held against: a baseline's for the test rows, and any figures."""
        if isinstance(model.spec, SupervisedSpec) and model.spec.model == "logistic":
            return answers[self.split.test], None
        return self._baseline(problem, model.encoder, context), None

    def _baseline(self, problem: Problem, encoder: Encoder, context: Context) -> Ints:
        """The labels-only baseline's answers on the test rows. Cached: a grid's cells mostly share them."""
        if len(self.split.test) == 0:
            return np.zeros(0, int)

        def answer() -> Ints:
            x = encoder.encode(self.source, self.split.test, context)
            return predict_logistic(fit_logistic(problem), x).argmax(1).astype(np.int16)

        return self.source.cached(f"baseline-{problem.features}-{self.split.digest()}-{self.labels_hash}", answer)

    def evaluate(self, clusters: Clusters, answers: Ints, baseline: Ints) -> Evaluation:
        """`answers` and `baseline` give each test row an index into `classes`."""
        labels, trained, test = self.dataset.labels, self._trained, self.split.test
        predicted = self.known[answers]
        return Evaluation(
            classes=tally_classes(labels.classes, labels.y[trained], labels.y[test], predicted, self.known[baseline]),
            clusters=tally_clusters(self.dataset, clusters, trained, test, predicted),
            train_coverage=clusters.coverage(trained),
            test_coverage=clusters.coverage(test),
        )
