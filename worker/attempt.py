"""One attempt at one task: its request, and what the trainer has reported, until the database has it."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial

import structlog
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from core.data.folder import Folder
from core.plan import RunKey
from core.specs.builtin import BUILTINS
from core.specs.results import HistoryPoint
from store import datasets, files, janitor, predictions, queue, runs, selections
from store.database import Database, Unreachable
from store.tables import Run, Task
from worker.messages import Checkpointed, Done, Dropped, Failed, Lost, Progress, Recorded, Result, TaskRequest


class Attempt:
    def __init__(self, task: Task, database: Database, storage: Folder, lease_seconds: float, chores: Executor) -> None:
        """Files are removed on `chores`, since slow storage must not hold up a lease."""
        self.task, self._database, self._storage, self._lease_seconds = task, database, storage, lease_seconds
        self._chores = chores
        self.held = True
        """False once the task was cancelled, deleted or taken over."""
        self._progress, self._points = task.progress, list[HistoryPoint]()
        self._checkpoint, self._superseded = task.checkpoint, list[str]()
        self._log = structlog.get_logger().bind(**task.log_ids)
        self._log.info("started", worker=task.worker, resumed=bool(task.checkpoint))

    def hear(self, event: Progress | Recorded | Checkpointed) -> None:
        match event:
            case Progress(fraction=fraction):
                self._progress = max(self._progress, fraction)
            case Recorded(point=point):
                self._points.append(point)
            case Checkpointed(key=key):
                self._superseded += [self._checkpoint] if self._checkpoint else []
                self._checkpoint = key

    def renew(self) -> bool:
        """Write the news and extend the lease. False if the database is away."""
        if not self._write():
            return False
        # Only while the row is known to name a newer one.
        while self.held and self._superseded:
            self._chores.submit(self._clean, partial(self._storage.remove, self._superseded.pop()))
        return True

    def end(self, result: Result, stopping: threading.Event) -> None:
        """Write the result, waiting out an outage unless the worker is stopping, and clean up."""
        while not self._write(result):
            if stopping.wait(1):
                return
        details = result.model_dump(include={"code", "cause", "traceback"}, exclude_none=True)
        self._log.info(result.type if self.held else "abandoned: cancelled, deleted or taken over", **details)
        self._chores.submit(self._clean, partial(janitor.tidy, self._database, self._storage, self.task))

    def _clean(self, step: Callable[[], None]) -> None:
        try:
            step()
        except Exception as error:
            self._log.warning("left files for the next cleaning", error=repr(error))

    def _write(self, result: Result | None = None) -> bool:
        if not self.held:
            return True
        try:
            with self._database.write() as session:
                queue.renew(session, self.task, self._lease_seconds, self._progress, self._checkpoint)
                runs.extend_history(session, self.task.id, self._points)
                if result:
                    _close(session, self.task, result)
        except queue.LeaseLost:
            self.held = False
        except Unreachable as error:
            self._log.warning("database unreachable", error=str(error).partition("\n")[0])
            return False
        except SQLAlchemyError:
            self._log.exception("the database refused a write")
            self._points, self._superseded = [], []
            if isinstance(result, Done):
                message = "The database refused the results. The worker's log has more."
                return self._write(Failed(code="internal_error", message=message))
        self._points = []
        return True


def request_for(session: Session, task: Task) -> TaskRequest:
    run = session.get(Run, task.id)
    guide = session.get(Task, task.spec["run"]) if task.spec and task.spec.get("run") else None
    is_upload = task.kind == "import" and task.dataset_id not in BUILTINS
    return TaskRequest(
        task=task.id,
        kind=task.kind,
        spec=run.grid_cell.spec if run else task.spec,
        task_folder=files.of_task(task),
        folder=files.of_attempt(task),
        dataset=None if is_upload else datasets.pin(session, task.dataset_id, task.label_version),
        target=datasets.pin_predicted(session, task) if task.target_id else None,
        key=RunKey(run.seed, run.fold, run.kind) if run else RunKey(),
        checkpoint=task.checkpoint,
        model_folder=files.of_attempt(guide) if guide else None,
        model_dataset=datasets.pin_predicted(session, guide) if guide else None,
    )


def _close(session: Session, task: Task, result: Result) -> None:
    """The new state and the results commit together, or, with LeaseLost, not at all."""
    match result:
        case Dropped():
            queue.hand_back(session, task)
        case Lost() if result.room and task.kind == "run" and task.losses:
            queue.hand_back(session, task)  # Its worker pauses until there is more room than this time.
        case Lost():
            queue.lose(session, task, result.cause, result.traceback)
        case Failed():
            queue.fail(session, task, result.code, result.message, result.traceback)
        case Done():
            queue.succeed(session, task, result.notes)
            if result.report:
                runs.record(session, task.id, result.report)
            if result.imported:
                datasets.publish(session, task.dataset_id, files.of_attempt(task), result.imported)
            if result.selected:
                selections.record(session, task.id, result.selected)
            if result.predicted:
                predictions.record(session, task.id, result.predicted)
