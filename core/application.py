"""Applying a trained model to another dataset."""

import numpy as np

from core.arrays import Ints
from core.context import Context
from core.data.dataset import Dataset
from core.data.inputs import Table
from core.data.labels import Labels
from core.data.predictions import ROLES, Predictions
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
