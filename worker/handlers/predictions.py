from dataclasses import replace

import numpy as np

from core.arrays import Ints
from core.data.predictions import ROLES
from core.features.cache import CachedDataset
from core.inference import apply_model, distance_from_training, tally_predictions
from core.monitor import Monitor
from store.predictions import Findings
from worker.handlers.context import TaskContext
from worker.messages import Done


def predict(task: TaskContext) -> Done:
    assert task.request.dataset
    model, labels = task.model, task.dataset.labels
    training, roles = task.open(task.request.model_dataset), task.model_predictions.roles
    taught_by_it = task.request.dataset.id == model.spec.dataset
    # A `dann` run keeps the roles of its target's rows, none of which teach, and not those of its source's.
    taught: tuple[CachedDataset, Ints] | None
    if len(rows := np.flatnonzero(roles == ROLES.index("labelled"))):
        taught = training, rows
    else:
        taught = (task.dataset, np.flatnonzero(labels.labelled)) if taught_by_it else None
    predictions = apply_model(model, task.dataset, task.context, taught)
    task.save(predictions)
    classes = tally_predictions(model, labels, predictions, task.context.monitor)
    # A `dann` model is far from its own source, and nobody needs the advice to adapt to that.
    context = replace(task.context, monitor=Monitor()) if taught_by_it else task.context
    distance = distance_from_training(model, training, roles, task.dataset, context)
    return Done(predicted=Findings(classes=classes, proxy_a_distance=distance))
