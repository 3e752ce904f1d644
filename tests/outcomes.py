"""Runs that end as a test says, with no training."""

from sqlalchemy import select

from core.specs.results import ClassTally, ClusterTally, Evaluation, RunReport
from store import runs
from store.tables import Run

TESTED = 50


def report(correct, names=("ant", "bee")):
    """Each class is one cluster of TESTED test rows; `correct` of them are right, the others go to the next class."""
    tallies = [
        {"label": name, "train_size": 100, "test_size": TESTED, "correct": correct, "false_positives": TESTED - correct}
        | {"confused_with": {other: TESTED - correct} if correct < TESTED else {}}
        for name, other in zip(names, [*names[1:], names[0]], strict=True)
    ]
    evaluation = Evaluation(
        classes=[ClassTally(**each, baseline_correct=TESTED // 2) for each in tallies],
        clusters=[ClusterTally(**each, cluster=index, examples=[]) for index, each in enumerate(tallies)],
        train_coverage=0.9,
        test_coverage=1,
    )
    return RunReport(
        split_hash="split",
        labels_hash="labels",
        counts={"labelled": 100 * len(names), "unlabelled": 0, "test": TESTED * len(names)},
        seconds={"prepare": 1, "train": 1, "evaluate": 1},
        environment={"device": "cpu", "versions": {}},
        evaluation=evaluation,
    )


def submit(client, ending, **spec):
    """Queue a job, and end each run by `ending(params, seed)`: a report, or a state. Gives the job's path."""
    response = client.post("/v1/jobs", json={"dataset": "digits", "method": "m2"} | spec)
    assert response.is_success, response.text
    with client.app.state.backend.database.write() as session:
        for run in session.scalars(select(Run).where(Run.job_id == response.json()["id"])).all():
            end = ending(run.grid_cell.params, run.seed)
            run.task.state = end if isinstance(end, str) else "succeeded"
            if end == "failed":
                run.task.error_code, run.task.error_message = "diverged", "The loss stopped being finite."
            if isinstance(end, RunReport):
                runs.record(session, run.id, end)
    return response.headers["Location"]
