from collections.abc import Iterator, Sequence

from core.experiment import Outcome
from core.packing import Member, run_pack
from core.specs.methods import parse_spec
from store import files
from worker.handlers.desk import Desk
from worker.messages import Done


def train(desks: Sequence[Desk]) -> Iterator[tuple[int, Done | Exception]]:
    """The runs of a pack share their datasets."""
    first = desks[0]
    target = first.open(first.order.target) if first.order.target else None
    members = [Member(parse_spec(desk.order.spec), desk.order.slot, desk.context) for desk in desks]
    for index, ending in run_pack(members, first.domain, target):
        yield index, ending if isinstance(ending, Exception) else _store(desks[index], ending)


def _store(desk: Desk, outcome: Outcome) -> Done:
    desk.output.write(files.MODEL, outcome.model_file)
    desk.output.write(files.EXHIBITS, outcome.exhibits.model_dump_json().encode())
    desk.save(outcome.predictions)
    return Done(report=outcome.report)
