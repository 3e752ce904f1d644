"""One run: dataset -> features -> clusters -> split -> choose labels -> train -> evaluate."""

from dataclasses import dataclass
from time import perf_counter

from core.context import Context
from core.data.dataset import Dataset
from core.data.predictions import Predictions
from core.environment import describe
from core.features.encoder import Encoder, Source
from core.methods import method_named
from core.model import Model
from core.selection.budget import reveal
from core.specs.methods import MethodSpec
from core.specs.plan import Slot
from core.specs.results import RunReport, Seconds
from core.validation.clusters import find_clusters
from core.validation.split import make_split, whole
from core.validation.trial import Trial


@dataclass(frozen=True)
class Outcome:
    report: RunReport
    model_file: bytes
    predictions: Predictions


def run_experiment(spec: MethodSpec, slot: Slot, dataset: Dataset, source: Source, context: Context) -> Outcome:
    """Run one slot of a resolved spec. `context.seed` is the slot's seed."""
    started = perf_counter()
    context.monitor.enter("prepare")
    clusters = None if slot.kind == "refit" else find_clusters(source, dataset.labels, spec.clusters, context)
    split = make_split(dataset, clusters, spec.split, slot.seed, slot.fold) if clusters else whole(dataset)
    trial = Trial(dataset, source, split, reveal(source, dataset.labels, split.pool, spec.labels, context))
    trial.check(context.monitor)
    encoder = Encoder.fit(spec.features, source, split.pool)
    problem = trial.problem(encoder, spec.labels, context)

    prepared = perf_counter()
    context.monitor.enter("train")
    weights = method_named(spec.method).train(problem, spec, context)
    model_file = Model(spec, trial.classes, encoder, weights).to_bytes()

    trained = perf_counter()
    context.monitor.enter("evaluate")
    # Through the saved file, so that the figures describe the very model that a user downloads.
    scores = Model.from_bytes(model_file).predict(source, context)
    answers, baseline = scores[split.test].argmax(1), trial.baseline(problem, encoder, context)
    evaluation = trial.evaluate(clusters, answers, baseline) if clusters else None

    report = RunReport(
        split_hash=split.digest(),
        labels_hash=trial.labels_hash,
        counts=trial.counts,
        seconds=Seconds(prepare=prepared - started, train=trained - prepared, evaluate=perf_counter() - trained),
        environment=describe(context.device),
        evaluation=evaluation,
    )
    return Outcome(report, model_file, Predictions(trial.classes, scores, trial.roles))
