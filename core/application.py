"""Applying a trained model to another dataset."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import numpy as np

from core.arrays import Ints
from core.context import Context
from core.data.copies import originals, stored_images
from core.data.dataset import Dataset
from core.data.inputs import Table
from core.data.labels import UNLABELLED, Labels
from core.data.predictions import ROLES, Predictions
from core.domain import Domain
from core.errors import some
from core.features.columns import out_of_range
from core.features.encoder import Source
from core.model import Model
from core.monitor import Monitor
from core.specs.dataset import class_key
from core.specs.results import ClassTally
from core.validation.distance import proxy_a_distance, sample
from core.validation.tally import tally_classes

_FAR = 1.0
_DISTINCT_SHARE = 0.99


def apply_model(model: Model, dataset: Dataset, source: Source, context: Context) -> Predictions:
    """Rows with a label get the role `test`."""
    roles = np.where(dataset.labels.labelled, ROLES.index("test"), ROLES.index("unlabelled"))
    scores = model.predict(source, context)
    if isinstance(source.inputs, Table) and (far := out_of_range(model.encoder.columns, source.inputs)):
        context.monitor.note(
            f"The values of {some(far)} lie far outside those in training, so these predictions are doubtful. "
            "Check the units and the decimal marks."
        )
    return Predictions(model.classes, scores, roles)


def distance_from_training(
    model: Model, training: Source, roles: Ints, source: Source, context: Context
) -> float | None:
    """The proxy A-distance on the model's input features. `roles` are what its run made of `training`'s rows."""
    sides = (training, np.flatnonzero(roles != ROLES.index("test"))), (source, np.arange(len(source.inputs)))
    # Later rows always have later dates, which is no reason to adapt.
    undated = [coding for coding in model.encoder.columns if coding.column.kind != "date"]
    encoder = model.encoder.model_copy(update={"columns": undated}) if undated else model.encoder
    distance = proxy_a_distance(*(encoder.encode(side, sample(rows), context) for side, rows in sides))
    if distance is not None and distance > _FAR:
        context.monitor.note(
            f"This data is easy to tell from the model's training data (proxy A-distance {distance:.2f} of 2), so the "
            "run's accuracy may not hold here. Adapt to it: use method 'dann' with this dataset as the target."
        )
    return distance


def held_out_labels(model: Model, training: Domain, roles: Ints, new: Domain, context: Context) -> Labels:
    """The labels of `new`, less those of rows that taught the model. `roles` are what its run made of `training`."""
    labels, taught = new.dataset.labels, np.flatnonzero(roles == ROLES.index("labelled"))
    rows = np.flatnonzero(labels.labelled)
    if len(rows) == 0 or len(taught) == 0:
        return labels

    def contents(domain: Domain, rows: Ints) -> Iterable[bytes]:
        if isinstance(inputs := domain.source.inputs, Table):
            return map(np.ndarray.tobytes, model.encoder.encode(domain.source, rows, context))
        return stored_images(inputs, rows)

    first = originals(chain(contents(training, taught), contents(new, rows)))
    seen = first[len(taught) :] < len(taught)
    # In a table of few distinct rows, a new one can equal an old one by chance.
    if isinstance(new.source.inputs, Table) and len(set(first[: len(taught)])) < _DISTINCT_SHARE * len(taught):
        known = set(zip(training.dataset.ids.texts(taught), first[: len(taught)], strict=True))
        seen = np.array([each in known for each in zip(new.dataset.ids.texts(rows), first[len(taught) :], strict=True)])
    if seen.any():
        context.monitor.note(
            f"{seen.sum():,} of the {len(rows):,} labelled rows taught this model, so no metric counts them. "
            "The job's own accuracy is from held-out rows."
        )
    y = labels.y.copy()
    y[rows[seen]] = UNLABELLED
    return replace(labels, y=y)


def tally_predictions(labels: Labels, predictions: Predictions, monitor: Monitor) -> list[ClassTally]:
    """Score the labelled rows, if there are any. Classes are matched by name, in any letter case."""
    rows = np.flatnonzero(labels.labelled)
    if len(rows) == 0:
        return []
    known = {class_key(name): index for index, name in enumerate(predictions.classes)}
    unknown = [name for name in labels.classes if class_key(name) not in known]
    if unknown:
        monitor.note(f"The model has no class {some(unknown)}, so those rows count as mistakes.")
    known |= {class_key(name): index for index, name in enumerate(unknown, len(predictions.classes))}
    truth = np.array([known[class_key(name)] for name in labels.classes])[labels.y[rows]]
    answers = predictions.scores[rows].argmax(1)
    return tally_classes([*predictions.classes, *unknown], np.zeros(0, int), truth, answers, None)
