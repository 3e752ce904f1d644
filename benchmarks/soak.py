"""Short runs on three workers, with a random fault every few seconds, held against the same runs with none.

    python -m benchmarks.soak [--runs 300] [--seed 0]

It starts Postgres and Redis of its own, with the tests' fault suite.
"""

import argparse
import os
import random
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sqlalchemy import text

from tests import servers
from tests.deployment import Deployment
from tests.faults.lab import Lab

_WORKERS, _RUNS_PER_JOB = 3, 20
_SPEC = {"dataset": "iris", "method": "m2", "epochs": 60, "split": {"policy": "holdout"}}
_TIMES = {"lease_seconds": 4, "checkpoint_seconds": 0.2, "stall_seconds": 10}
_FAULTS = (
    *("kill_worker", "kill_trainer", "kill_api", "kill_everything", "freeze_worker", "hang_trainer", "deploy"),
    *("flush_redis", "restart_redis", "repeat_wake_ups", "restart_postgres", "fill_disk", "truncate_checkpoints"),
)


def _states(lab: Lab, jobs: list[str]) -> Counter[str]:
    return Counter(task.state for job in jobs for task in lab.tasks(job))


def _busy(lab: Lab, jobs: list[str]) -> bool:
    return bool(_states(lab, jobs).keys() & {"queued", "running"})


def _submit(lab: Lab, runs: int, name: str) -> list[str]:
    """Each job is sent 20 times at once, with one idempotency key."""
    starts = range(0, runs, _RUNS_PER_JOB)
    specs = [_SPEC | {"seeds": list(range(start, min(start + _RUNS_PER_JOB, runs)))} for start in starts]
    return [id for index, spec in enumerate(specs) for id in lab.submit_at_once(spec, f"{name}-{index}")]


def _results(lab: Lab, jobs: list[str]) -> list[Any]:
    servers.eventually(lambda: time.sleep(1) or not _busy(lab, jobs), seconds=3600)
    return [lab.evidence(task.id) for job in jobs for task in lab.tasks(job)]


def soak(lab: Lab, runs: int, seed: int) -> None:
    dice, jobs, injected = random.Random(seed), [], Counter[str]()
    lab.restart_redis(0, meanwhile=lambda: jobs.extend(_submit(lab, runs, "soak")))

    def cancel_and_retry(worker: int) -> None:
        job = dice.choice(jobs)
        # A retry would also revive failed runs, and flatter the count.
        if not _states(lab, [job])["failed"]:
            for step in ("cancel", "retry"):
                lab.api.ok("POST", f"/v1/jobs/{job}/{step}")

    faults: list[Callable[[int], None]] = [cancel_and_retry, *(getattr(lab, name) for name in _FAULTS)]
    started, deck = time.monotonic(), list[Callable[[int], None]]()
    while time.sleep(dice.uniform(1, 4)) or _busy(lab, jobs):
        # Dealt like cards, so that every fault comes up.
        deck = deck or dice.sample(faults, len(faults))
        (fault := deck.pop())(dice.randrange(_WORKERS))
        injected[fault.__name__] += 1
    print(f"{injected.total()} faults in {time.monotonic() - started:.0f} s: {dict(injected)}")
    tasks = [task for job in jobs for task in lab.tasks(job)]
    print(f"Before retry: {dict(_states(lab, jobs))} in {len(jobs)} jobs")
    print(f"{sum(task.attempt for task in tasks)} attempts, {sum(task.losses for task in tasks)} losses")

    for job in jobs:
        lab.api.ok("POST", f"/v1/jobs/{job}/retry")
    disturbed = _results(lab, jobs)
    with lab.database.read() as session:
        recorded = Counter(session.scalars(text("SELECT count(*) FROM class_metrics GROUP BY run_id")))
    print(f"After retry: {dict(_states(lab, jobs))}; runs with one row per class: {recorded[3]}", flush=True)
    equal = sum(a == b for a, b in zip(disturbed, _results(lab, _submit(lab, runs, "calm")), strict=True))
    print(f"Equal to a fault-free run in metrics, model, history, clusters and predictions: {equal} of {runs}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as name, servers.postgres() as postgres, servers.Redis(Path(name)) as redis:
        urls = {"database_url": postgres.new_database(), "broker_url": redis.url}
        with Deployment(Path(name), **_TIMES, **urls) as deployment:
            soak(Lab(deployment, postgres, redis, _WORKERS), arguments.runs, arguments.seed)


if __name__ == "__main__":
    main()
