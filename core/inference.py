"""Applying a trained model to another dataset."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from core.arrays import Ints, Mask
from core.context import Context
from core.data.inputs import Table
from core.data.labels import Labels, class_key, match_classes
from core.data.predictions import ROLES, Predictions
from core.features.cache import CachedDataset
from core.features.columns import out_of_range
from core.model import Model
from core.monitor import Monitor
from core.recognition import FINE_STEP, HashedRows
from core.specs.results import ClassTally
from core.validation.distance import proxy_a_distance, sample
from core.validation.tally import tally_classes
from core.wording import format_list

_FAR = 1.0
_RARE_COINCIDENCE = 0.01


@dataclass(frozen=True)
class TrainingData:
    """What a server still has of the run that made a model."""

    dataset: CachedDataset
    """The one that the run predicted: its target if it adapts, else the one that it learnt from."""
    roles: Ints
    """[rows] what the run made of each row."""
    is_input: bool = False
    """Whether the data to predict is the very dataset whose labels trained the model."""


@dataclass(frozen=True)
class Inference:
    predictions: Predictions
    classes: list[ClassTally]
    """Empty where no label is a fair test."""
    proxy_a_distance: float | None


def predict(model: Model, new: CachedDataset, context: Context, training: TrainingData | None = None) -> Inference:
    """Predict every row, and score those whose labels are a fair test. The distance needs the `training` data."""
    taught, distance = None, None
    if training and model.spec.target_pin[0] is None:
        taught = training.dataset, np.flatnonzero(training.roles == ROLES.index("labelled"))
    elif training and training.is_input:
        # A run that adapts keeps no roles for its source, so any of its labels may have taught.
        taught = new, np.flatnonzero(new.labels.labelled)
    predictions = apply_model(model, new, context, taught)
    classes = _tally(model, new.labels, predictions, context.monitor)
    if training:
        distance = distance_from_training(model, training.dataset, training.roles, new, context)
        # An adapted model is far from its own source, and nobody needs the advice to adapt to that.
        if distance is not None and distance > _FAR and not training.is_input:
            context.monitor.note(
                f"This data is easy to tell from the model's training data (proxy A-distance {distance:.2f} of 2), so "
                "the run's accuracy may not hold here. Adapt to it: use method 'dann' with this dataset as the target."
            )
    return Inference(predictions, classes, distance)


def apply_model(
    model: Model, new: CachedDataset, context: Context, taught: tuple[CachedDataset, Ints] | None = None
) -> Predictions:
    """A row gets the role `test` if its label is a fair test of the model.

    `taught` are the rows whose labels trained it, where that dataset is at hand.
    """
    scores, inputs, labels = model.predict(new, context), new.inputs, new.labels
    if isinstance(inputs, Table) and (far := out_of_range(model.encoder.columns, inputs)):
        context.monitor.note(
            f"The values of {format_list(far)} lie far outside those in training, so these predictions are doubtful. "
            "Check the units and the decimal marks."
        )
    roles = np.where(labels.labelled, ROLES.index("test"), ROLES.index("unlabelled"))
    if len(rows := np.flatnonzero(labels.labelled)):
        seen = _seen(model, new, rows, taught, context)
        roles[rows[seen | labels.chosen[rows]]] = ROLES.index("labelled")
        if chosen := int(labels.chosen[rows[~seen]].sum()):
            context.monitor.note(
                f"A policy chose {chosen:,} of the labelled rows. They are no fair sample, so no metric counts them."
            )
    return Predictions(model.classes, scores, roles)


def _seen(
    model: Model, new: CachedDataset, labelled: Ints, taught: tuple[CachedDataset, Ints] | None, context: Context
) -> Mask:
    """Which of these labelled rows taught the model, or may have."""
    step = model.training_rows.step if model.training_rows else FINE_STEP
    rows, total, note = HashedRows.of(new, labelled, model.encoder, context, step), len(labelled), context.monitor.note
    seen = found = np.zeros(total, bool)
    settled = False
    if taught:
        known = HashedRows.of(*taught, model.encoder, context, step)
        with_ids = known.coincidence > _RARE_COINCIDENCE
        seen = found = np.isin(rows.hashes(with_ids), known.hashes(with_ids))
        # If most taught rows are here, those that seem absent may only have been rounded or edited.
        if found.sum() > len(known.rows) / 2 and total - found.sum() <= len(known.rows) - found.sum():
            seen = found = np.ones(total, bool)
        # Where ids are row numbers, shuffling the file changes them.
        settled = not with_ids or found.sum() > 0.9 * min(total, len(known.rows))
    if model.training_rows and not settled:
        seen = found | model.training_rows.suspects(rows)
    elif not taught:
        note("This model file is too old to recognise its training data. Rows that taught it would flatter it here.")

    held_out = "The job's own accuracy is from held-out rows."
    if seen.all():
        note(f"This is data that the model was trained on, so it gives no accuracy. {held_out}")
    elif seen.any():
        did = "may have taught" if (seen > found).any() else "taught"
        note(f"{seen.sum():,} of the {total:,} labelled rows {did} this model, so no metric counts them. {held_out}")
    return seen


def distance_from_training(
    model: Model, training: CachedDataset, roles: Ints, new: CachedDataset, context: Context
) -> float | None:
    """The proxy A-distance on the model's input features. `roles` are what its run made of `training`'s rows."""
    sides = (training, np.flatnonzero(roles != ROLES.index("test"))), (new, np.arange(len(new)))
    # Later rows always have later dates, which is no reason to adapt.
    undated = [coding for coding in model.encoder.columns if coding.column.kind != "date"]
    encoder = model.encoder.with_columns(undated) if undated else model.encoder
    return proxy_a_distance(*(encoder.encode(side, sample(rows), context) for side, rows in sides))


def _tally(model: Model, labels: Labels, predictions: Predictions, monitor: Monitor) -> list[ClassTally]:
    """Score the rows with the role `test`. Empty if there are none, or if their classes are not the model's."""
    rows = np.flatnonzero(predictions.roles == ROLES.index("test"))
    if len(rows) == 0:
        return []
    if model.exact and not labels.exact:
        keys, present = Counter(map(class_key, model.classes)), set(map(class_key, labels.classes))
        if apart := [name for name in model.classes if keys[key := class_key(name)] > 1 and key in present]:
            monitor.note(
                f"The model tells {format_list(apart)} apart, and this data was read with such spellings merged, so "
                "accuracy is unknown. Upload it with exact_labels."
            )
            return []
    found = match_classes(labels.classes, model.classes, model.exact or labels.exact)
    unknown = [name for name, index in zip(labels.classes, found, strict=True) if index is None]
    if len(unknown) == len(found):
        monitor.note(
            f"No class of this data ({format_list(labels.classes)}) is one of the model's "
            f"({format_list(model.classes)}), so accuracy is unknown. "
            "Check the label column, or give its classes the model's names."
        )
        return []
    if unknown:
        monitor.note(f"The model has no class {format_list(unknown)}, so those rows count as mistakes.")
    classes = [*model.classes, *unknown]
    codes = [classes.index(name) if index is None else index for name, index in zip(labels.classes, found, strict=True)]
    truth, answers = np.array(codes)[labels.y[rows]], predictions.scores.argmax(1)[rows]
    return tally_classes(classes, np.zeros(0, int), truth, answers, None)
