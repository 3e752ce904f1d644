"""Between rows and messages: the order for a claimed task, and the writing of its ending."""

from sqlalchemy.orm import Session

from core.specs.builtin import BUILTINS
from core.specs.plan import Slot
from store import datasets, files, predictions, queue, runs, selections
from store.tables import Run, Task
from worker.messages import Done, Dropped, Ending, Failed, Lost, Order


def order_for(session: Session, task: Task) -> Order:
    run = session.get(Run, task.id)
    guide = session.get(Task, task.spec["run"]) if task.spec and task.spec.get("run") else None
    is_upload = task.kind == "import" and task.dataset_id not in BUILTINS
    return Order(
        task=task.id,
        kind=task.kind,
        spec=run.grid_cell.spec if run else task.spec,
        task_folder=files.of_task(task),
        folder=files.of_attempt(task),
        dataset=None if is_upload else datasets.pin(session, task.dataset_id, task.label_version),
        target=datasets.pin_predicted(session, task) if task.target_id else None,
        slot=Slot(run.seed, run.fold, run.kind) if run else Slot(),
        checkpoint=task.checkpoint,
        model_folder=files.of_attempt(guide) if guide else None,
        model_dataset=datasets.pin_predicted(session, guide) if guide else None,
    )


def close(session: Session, task: Task, ending: Ending) -> None:
    """The new state and the results commit together, or, with LeaseLost, not at all."""
    match ending:
        case Dropped():
            queue.hand_back(session, task)
        case Lost():
            queue.lose(session, task, ending.cause, ending.traceback)
        case Failed():
            queue.fail(session, task, ending.code, ending.message, ending.traceback)
        case Done():
            queue.succeed(session, task, ending.notes)
            if ending.report:
                runs.record(session, task.id, ending.report)
            if ending.imported:
                datasets.publish(session, task.dataset_id, files.of_attempt(task), ending.imported)
            if ending.selected:
                selections.record(session, task.id, ending.selected)
            if ending.predicted:
                predictions.record(session, task.id, ending.predicted)
