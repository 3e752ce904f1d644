from dataclasses import replace

import numpy as np

from core.application import apply_model, distance_from_training, tally_predictions
from core.arrays import Ints
from core.data.predictions import ROLES
from core.domain import Domain
from core.monitor import Monitor
from store.predictions import Findings
from worker.handlers.desk import Desk
from worker.messages import Done


def predict(desk: Desk) -> Done:
    assert desk.order.dataset
    model, labels = desk.model, desk.dataset.labels
    training, roles = desk.open(desk.order.model_dataset), desk.model_predictions.roles
    taught_by_it = desk.order.dataset.id == model.spec.dataset
    # A `dann` run keeps the roles of its target's rows, none of which teach, and not those of its source's.
    taught: tuple[Domain, Ints] | None
    if len(rows := np.flatnonzero(roles == ROLES.index("labelled"))):
        taught = training, rows
    else:
        taught = (desk.domain, np.flatnonzero(labels.labelled)) if taught_by_it else None
    predictions = apply_model(model, desk.domain, desk.context, taught)
    desk.save(predictions)
    classes = tally_predictions(model, labels, predictions, desk.context.monitor)
    # A `dann` model is far from its own source, and nobody needs the advice to adapt to that.
    context = replace(desk.context, monitor=Monitor()) if taught_by_it else desk.context
    distance = distance_from_training(model, training.source, roles, desk.source, context)
    return Done(predicted=Findings(classes=classes, proxy_a_distance=distance))
