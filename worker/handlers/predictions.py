from dataclasses import replace

from core.application import apply_model, distance_from_training, tally_predictions
from core.monitor import Monitor
from store.predictions import Findings
from worker.handlers.desk import Desk
from worker.messages import Done


def predict(desk: Desk) -> Done:
    predictions = apply_model(desk.model, desk.dataset, desk.source, desk.context)
    desk.save(predictions)
    assert desk.order.dataset
    taught_by_it = desk.order.dataset.id == desk.model.spec.dataset
    if taught_by_it:
        desk.context.monitor.note(
            "The model was trained on this dataset, so these metrics flatter it. The run's own are held out."
        )
    classes = tally_predictions(desk.dataset.labels, predictions, desk.context.monitor)
    training, roles = desk.open(desk.order.model_dataset).source, desk.model_predictions.roles
    # A `dann` model is far from its own source, and nobody needs the advice to adapt to that.
    context = replace(desk.context, monitor=Monitor()) if taught_by_it else desk.context
    distance = distance_from_training(desk.model, training, roles, desk.source, context)
    return Done(predicted=Findings(classes=classes, proxy_a_distance=distance))
