"""One run: dataset -> features -> clusters -> split -> choose labels -> train -> evaluate."""

from dataclasses import dataclass
from time import perf_counter

from core.context import Context
from core.data.predictions import Predictions
from core.domain import Domain
from core.environment import describe
from core.exhibits.gather import gather
from core.exhibits.methods import Fitted
from core.features.encoder import Encoder
from core.methods import Problem, Weights
from core.model import Model
from core.recognition import TrainingRows
from core.specs.exhibits import Exhibits
from core.specs.methods import MethodSpec
from core.specs.plan import Slot
from core.specs.results import RunReport, Seconds
from core.validation.clusters import ClusterSearch
from core.validation.split import make_split, whole
from core.validation.transfer import Transfer
from core.validation.trial import Controls, Trial


@dataclass(frozen=True)
class Prepared:
    spec: MethodSpec
    slot: Slot
    context: Context
    search: ClusterSearch
    trial: Trial
    encoder: Encoder
    problem: Problem
    seconds: float


@dataclass(frozen=True)
class Trained:
    weights: Weights
    controls: Controls
    seconds: float


@dataclass(frozen=True)
class Outcome:
    report: RunReport
    model_file: bytes
    predictions: Predictions
    exhibits: Exhibits


def run_experiment(spec: MethodSpec, slot: Slot, origin: Domain, target: Domain | None, context: Context) -> Outcome:
    """Run one slot of a resolved spec. `context.seed` is the slot's seed.

    The labels of `origin` teach. It is also what is split, predicted and scored, unless there is a `target`.
    """
    run = prepare(spec, slot, origin, target, context)
    return conclude(run, train(run))


def prepare(spec: MethodSpec, slot: Slot, origin: Domain, target: Domain | None, context: Context) -> Prepared:
    started = perf_counter()
    context.monitor.enter("prepare")
    scored = target.with_classes_of(origin.dataset) if target else origin
    search = ClusterSearch(scored.source, scored.dataset.labels, spec.clusters, context)
    dataset, clusters = scored.dataset, search.clusters
    split = whole(dataset) if slot.kind == "refit" else make_split(dataset, clusters, spec.split, slot.seed, slot.fold)
    if target:
        trial: Trial = Transfer.between(origin, scored, split, spec.labels, context)
    else:
        trial = Trial.of(origin, split, spec.labels, context)
    trial.check(clusters, context.monitor)
    encoder = trial.encoder(spec.features)
    problem = trial.problem(encoder, spec.labels, context)
    return Prepared(spec, slot, context, search, trial, encoder, problem, perf_counter() - started)


def train(run: Prepared) -> Trained:
    started = perf_counter()
    run.context.monitor.enter("train")
    weights, controls = run.trial.train(run.problem, run.spec, run.context)
    return Trained(weights, controls, perf_counter() - started)


def conclude(run: Prepared, trained: Trained) -> Outcome:
    started, trial, clusters, context = perf_counter(), run.trial, run.search.clusters, run.context
    context.monitor.enter("evaluate")
    teacher = trial.teacher if isinstance(trial, Transfer) else trial
    origin = Domain(teacher.dataset, teacher.source)
    rows = TrainingRows.of(origin, teacher.split.pool, teacher.visible, run.encoder, context)
    exact = teacher.dataset.labels.exact
    model_file = Model(run.spec, trial.classes, run.encoder, trained.weights, exact, rows).to_bytes()
    # Through the saved file, so that the figures describe the very model that a user downloads.
    model = Model.from_bytes(model_file)
    scores = model.predict(trial.source, context)
    answers = scores.argmax(1)
    baseline, adaptation = trial.review(run.problem, model, trained.controls, answers, context)
    evaluation = None if run.slot.kind == "refit" else trial.evaluate(clusters, answers[trial.split.test], baseline)
    predictions = Predictions(trial.classes, scores, trial.roles, clusters.of_row, trial.repeats)
    exhibits = gather(run.search, Fitted(model, run.problem, trained.controls, context.device))

    report = RunReport(
        split_hash=trial.split.digest(),
        labels_hash=trial.labels_hash,
        counts=trial.counts,
        seconds=Seconds(prepare=run.seconds, train=trained.seconds, evaluate=perf_counter() - started),
        environment=describe(context.device),
        evaluation=evaluation,
        adaptation=adaptation,
    )
    return Outcome(report, model_file, predictions, exhibits)
