"""One run: dataset -> features -> clusters -> split -> choose labels -> train -> evaluate."""

from dataclasses import dataclass
from time import perf_counter

from core.context import Context
from core.data.predictions import Predictions
from core.domain import Domain
from core.environment import describe
from core.model import Model
from core.specs.methods import MethodSpec
from core.specs.plan import Slot
from core.specs.results import RunReport, Seconds
from core.validation.clusters import find_clusters
from core.validation.split import make_split, whole
from core.validation.transfer import Transfer
from core.validation.trial import Trial


@dataclass(frozen=True)
class Outcome:
    report: RunReport
    model_file: bytes
    predictions: Predictions


def run_experiment(spec: MethodSpec, slot: Slot, origin: Domain, target: Domain | None, context: Context) -> Outcome:
    """Run one slot of a resolved spec. `context.seed` is the slot's seed.

    The labels of `origin` teach. It is also what is split, predicted and scored, unless there is a `target`.
    """
    started = perf_counter()
    context.monitor.enter("prepare")
    scored = target.with_classes_of(origin.dataset) if target else origin
    dataset, source = scored.dataset, scored.source
    clusters = None if slot.kind == "refit" else find_clusters(source, dataset.labels, spec.clusters, context)
    split = make_split(dataset, clusters, spec.split, slot.seed, slot.fold) if clusters else whole(dataset)
    if target:
        trial: Trial = Transfer.between(origin, scored, split, spec.labels, context)
    else:
        trial = Trial.of(origin, split, spec.labels, context)
    trial.check(context.monitor)
    encoder = trial.encoder(spec.features)
    problem = trial.problem(encoder, spec.labels, context)

    prepared = perf_counter()
    context.monitor.enter("train")
    weights, controls = trial.train(problem, spec, context)
    model_file = Model(spec, trial.classes, encoder, weights).to_bytes()

    trained = perf_counter()
    context.monitor.enter("evaluate")
    # Through the saved file, so that the figures describe the very model that a user downloads.
    model = Model.from_bytes(model_file)
    scores = model.predict(source, context)
    answers = scores.argmax(1)
    baseline, adaptation = trial.review(problem, model, controls, answers, context)
    evaluation = trial.evaluate(clusters, answers[split.test], baseline) if clusters else None

    report = RunReport(
        split_hash=split.digest(),
        labels_hash=trial.labels_hash,
        counts=trial.counts,
        seconds=Seconds(prepare=prepared - started, train=trained - prepared, evaluate=perf_counter() - trained),
        environment=describe(context.device),
        evaluation=evaluation,
        adaptation=adaptation,
    )
    return Outcome(report, model_file, Predictions(trial.classes, scores, trial.roles))
