from core.experiment import run_experiment
from core.specs.methods import parse_spec
from store import files
from worker.handlers.desk import Desk
from worker.messages import Done


def train(desk: Desk) -> Done:
    target = desk.open(desk.order.target) if desk.order.target else None
    outcome = run_experiment(parse_spec(desk.order.spec), desk.order.slot, desk.domain, target, desk.context)
    with desk.output.writing(files.MODEL) as path:
        path.write_bytes(outcome.model_file)
    with desk.output.writing(files.EXHIBITS) as path:
        path.write_text(outcome.exhibits.model_dump_json(), encoding="utf-8")
    desk.save(outcome.predictions)
    return Done(report=outcome.report)
