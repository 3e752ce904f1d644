"""One run: dataset -> clusters -> split -> choose labels -> features -> train -> evaluate."""

from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from core.context import Context
from core.data.predictions import ROLES, Predictions
from core.diagnostics.gather import gather
from core.environment import describe
from core.features.cache import CachedDataset
from core.features.encoder import Encoder
from core.fold import Fold
from core.methods import Trained, TrainingSet
from core.methods.adaptation import AdaptationSpec, source_split
from core.methods.registry import METHODS
from core.model import Model
from core.plan import RunKey
from core.recognition import TrainingRows
from core.selection.budget import reveal
from core.specs.diagnostics import Diagnostics
from core.specs.experiment import ExperimentSpec
from core.specs.results import Counts, RunReport, Seconds
from core.transfer import Transfer
from core.validation.clusters import ClusterSearch
from core.validation.split import make_split, whole


@dataclass(frozen=True)
class Prepared:
    spec: ExperimentSpec
    key: RunKey
    context: Context
    search: ClusterSearch
    teaching: Fold
    """Its labels train the model."""
    scored: Fold
    """It is predicted and tested. It is `teaching`, unless there is a target."""
    encoder: Encoder
    train_set: TrainingSet
    transfer: Transfer | None
    seconds: float


@dataclass(frozen=True)
class Outcome:
    report: RunReport
    model_file: bytes
    predictions: Predictions
    diagnostics: Diagnostics


def run_experiment(
    spec: ExperimentSpec, key: RunKey, source: CachedDataset, target: CachedDataset | None, context: Context
) -> Outcome:
    """One run of a resolved spec; `context.seed` is the key's seed. A pack takes the same three steps."""
    run = prepare(spec, key, source, target, context)
    return evaluate(run, *train(run))


def prepare(
    spec: ExperimentSpec, key: RunKey, source: CachedDataset, target: CachedDataset | None, context: Context
) -> Prepared:
    started, monitor = perf_counter(), context.monitor
    monitor.enter("prepare")
    data = source if target is None else target.with_classes_of(source)
    search = ClusterSearch(data, spec.clusters, context)
    split = whole(data) if key.kind == "refit" else make_split(data, search.clusters, spec.split, key.seed, key.fold)
    own = split if target is None else make_split(source, None, source_split(source.summary()), key.seed, None)

    teaching = Fold(source, own, reveal(source, own.pool, spec.labels, context))
    scored = teaching if target is None else Fold(data, split, np.zeros(0, int))
    teaching.check_classes(monitor)
    scored.check_split(monitor)

    encoder = Encoder.fit(spec.features, source, own.pool, beside=data.inputs.layout)
    train_set, transfer = teaching.training_set(encoder, spec, context), None
    if isinstance(spec, AdaptationSpec):
        train_set = replace(train_set, target=encoder.encode(data, split.pool, context))
        transfer = Transfer(teaching, encoder, train_set, spec, context)
    else:
        scored.check_clusters(search.clusters, monitor)
    return Prepared(
        spec, key, context, search, teaching, scored, encoder, train_set, transfer, perf_counter() - started
    )


def train(run: Prepared) -> tuple[Trained, float]:
    """The model, and the seconds that it took."""
    started, method = perf_counter(), METHODS[run.spec.method]
    run.context.monitor.enter("train")
    trained = run.transfer.adapt() if run.transfer else Trained(method.train(run.train_set, run.spec, run.context))
    return trained, perf_counter() - started


def evaluate(run: Prepared, trained: Trained, seconds: float) -> Outcome:
    started, spec, context, teaching, scored = perf_counter(), run.spec, run.context, run.teaching, run.scored
    context.monitor.enter("evaluate")
    rows = TrainingRows.of(teaching.dataset, teaching.split.pool, teaching.visible, run.encoder, context)
    file = Model(spec, teaching.classes, run.encoder, trained.weights, teaching.dataset.labels.exact, rows).to_bytes()
    # Through the saved file, so that the figures describe the very model that a user downloads.
    scores = Model.from_bytes(file).predict(scored.dataset, context)
    answers, test, clusters = scores.argmax(1), scored.split.test, run.search.clusters

    if run.transfer:
        x = run.encoder.encode(scored.dataset, test, context)
        baseline = run.transfer.classify(trained.controls["source_only"], x)
    else:
        baseline = answers[test] if spec.is_baseline else scored.baseline(run.train_set, run.encoder, context)
    known, refit = teaching.known, run.key.kind == "refit"
    evaluation = None if refit else scored.evaluate(clusters, known[answers[test]], known[baseline])
    adaptation = run.transfer.metrics(trained, answers) if run.transfer else None
    diagnostics = gather(
        run.search, lambda: METHODS[spec.method].diagnose(trained, run.train_set, teaching.classes, spec, context)
    )

    unlabelled = int((scored.roles == ROLES.index("unlabelled")).sum())
    report = RunReport(
        split_hash=scored.split.digest(),
        labels_hash=teaching.labels_hash,
        counts=Counts(labelled=len(teaching.visible), unlabelled=unlabelled, test=len(test)),
        seconds=Seconds(prepare=run.seconds, train=seconds, evaluate=perf_counter() - started),
        environment=describe(context.device),
        evaluation=evaluation,
        adaptation=adaptation,
    )
    predictions = Predictions(teaching.classes, scores, scored.roles, clusters.of_row, scored.repeats)
    return Outcome(report, file, predictions, diagnostics)
