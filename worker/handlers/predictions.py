from dataclasses import replace

from core.application import apply_model, distance_from_training, held_out_labels, tally_predictions
from core.monitor import Monitor
from store.predictions import Findings
from worker.handlers.desk import Desk
from worker.messages import Done


def predict(desk: Desk) -> Done:
    predictions = apply_model(desk.model, desk.dataset, desk.source, desk.context)
    desk.save(predictions)
    assert desk.order.dataset
    training, roles = desk.open(desk.order.model_dataset), desk.model_predictions.roles
    labels = held_out_labels(desk.model, training, roles, desk.domain, desk.context)
    classes = tally_predictions(labels, predictions, desk.context.monitor)
    taught_by_it = desk.order.dataset.id == desk.model.spec.dataset
    # A `dann` run keeps the roles of its target's rows, and not those of its source's.
    if taught_by_it and desk.model.spec.method == "dann":
        desk.context.monitor.note(
            "The model was trained on this dataset, so these metrics flatter it. The run's own are held out."
        )
    # A `dann` model is far from its own source, and nobody needs the advice to adapt to that.
    context = replace(desk.context, monitor=Monitor()) if taught_by_it else desk.context
    distance = distance_from_training(desk.model, training.source, roles, desk.source, context)
    return Done(predicted=Findings(classes=classes, proxy_a_distance=distance))
