from core.application import apply_model, distance_from_training, tally_predictions
from store.predictions import Findings
from worker.handlers.desk import Desk
from worker.messages import Done


def predict(desk: Desk) -> Done:
    predictions = apply_model(desk.model, desk.dataset, desk.source, desk.context)
    desk.save(predictions)
    assert desk.order.dataset
    if desk.order.dataset.id == desk.model.spec.dataset:
        desk.context.monitor.note(
            "The model was trained on this dataset, so these metrics flatter it. The run's own are held out."
        )
    classes = tally_predictions(desk.dataset.labels, predictions, desk.context.monitor)
    training = desk.open(desk.order.model_dataset).source
    distance = distance_from_training(desk.model, training, desk.model_predictions.roles, desk.source, desk.context)
    return Done(predicted=Findings(classes=classes, proxy_a_distance=distance))
