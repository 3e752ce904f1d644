from collections.abc import Iterator, Sequence

from core.experiment import Outcome
from core.methods.registry import parse_spec
from core.packing import RunRequest, run_pack
from store import files
from worker.handlers.context import TaskContext
from worker.messages import Done


def train(tasks: Sequence[TaskContext]) -> Iterator[tuple[int, Done | Exception]]:
    """The runs of a pack share their datasets."""
    first = tasks[0]
    target = first.open(first.request.target) if first.request.target else None
    members = [RunRequest(parse_spec(task.request.spec), task.request.key, task.context) for task in tasks]
    for index, ending in run_pack(members, first.dataset, target):
        yield index, ending if isinstance(ending, Exception) else _store(tasks[index], ending)


def _store(task: TaskContext, outcome: Outcome) -> Done:
    task.output.write(files.MODEL, outcome.model_file)
    task.output.write(files.DIAGNOSTICS, outcome.diagnostics.model_dump_json().encode())
    task.save(outcome.predictions)
    return Done(report=outcome.report)
