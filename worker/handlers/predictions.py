from core.application import apply_model, tally_predictions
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
    return Done(tallies=tally_predictions(desk.dataset.labels, predictions, desk.context.monitor))
