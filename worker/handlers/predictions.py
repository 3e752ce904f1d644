from core import inference
from store.predictions import Findings
from worker.handlers.context import TaskContext
from worker.messages import Done


def predict(task: TaskContext) -> Done:
    assert task.request.dataset
    is_input = task.request.dataset.id == task.model.spec.dataset
    training = inference.TrainingData(task.open(task.request.model_dataset), task.model_predictions.roles, is_input)
    found = inference.predict(task.model, task.dataset, task.context, training)
    task.save(found.predictions)
    return Done(predicted=Findings(classes=found.classes, proxy_a_distance=found.proxy_a_distance))
