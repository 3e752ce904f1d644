"""The queue against a model of it, under any order of events."""

from dataclasses import dataclass

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from sqlalchemy import delete, select

from core.methods.registry import parse_spec
from store import jobs, queue
from store.tables import OPEN, Job, Task

_ANY = st.integers(0, 99)


@dataclass
class Expected:
    job: str
    state: str = "queued"
    attempt: int = 0
    losses: int = 0
    expired: bool = False

    def lose(self):
        self.losses += 1
        self.state = "failed" if self.losses == queue.MAX_LOSSES else "queued"


class Queue(RuleBasedStateMachine):
    def __init__(self, database):
        super().__init__()
        self.database, self.model, self.claims = database, {}, []
        self.do(lambda session: session.execute(delete(Job)))
        self.jobs = [self.submit("ann", "m2", [0, 1]), self.submit("bob", "propagation", [0])]

    def do(self, step, *arguments):
        with self.database.write() as session:
            return step(session, *arguments)

    def submit(self, owner, method, seeds):
        job = jobs.submit(self.database, parse_spec({"dataset": "digits", "method": method, "seeds": seeds}), owner)
        ids = self.do(lambda session: session.scalars(select(Task.id).filter_by(job_id=job)).all())
        self.model |= {id: Expected(job) for id in ids}
        return job

    def among(self, *states, job=None):
        return {id: each for id, each in self.model.items() if each.state in states and job in (None, each.job)}

    @rule(expired=st.booleans(), most=st.integers(1, 2))
    def claim(self, expired, most):
        waiting = self.among("queued")
        tasks = self.do(queue.claim, "worker", -1 if expired else 60, ["auto"], most)
        assert bool(tasks) == bool(waiting)
        for task in tasks:
            expected = waiting.pop(task.id)
            expected.state, expected.attempt, expected.expired = "running", expected.attempt + 1, expired
        self.claims += tasks

    @precondition(lambda self: self.claims)
    @rule(which=_ANY, step=st.sampled_from(["lose", "renew", "hand_back", "fail", "succeed"]))
    def write(self, which, step):
        """By any attempt that there has been, however stale."""
        task = self.claims[~(which % len(self.claims))]
        arguments = {"renew": (60, 0.5, None), "succeed": ([],), "fail": ("a", "b"), "lose": ("a",), "hand_back": ()}
        expected, write = self.model[task.id], (getattr(queue, step), task, *arguments[step])
        if (expected.state, expected.attempt) != ("running", task.attempt):
            with pytest.raises(queue.LeaseLost):
                self.do(*write)
            return
        self.do(*write)
        expected.expired = False
        if step == "lose":
            expected.lose()
        else:
            expected.state = {"renew": "running", "succeed": "succeeded", "fail": "failed"}.get(step, "queued")

    @rule()
    def sweep(self):
        expired = {id: each for id, each in self.among("running").items() if each.expired}
        leases = self.do(queue.leases)
        assert {task.id for task in self.do(queue.sweep, {id: leases[id] for id in expired})} == set(expired)
        for each in expired.values():
            each.lose()

    @rule(which=st.integers(0, 1))
    def cancel(self, which):
        self.do(queue.cancel, self.jobs[which])
        for each in self.among(*OPEN, job=self.jobs[which]).values():
            each.state = "cancelled"

    @rule(which=st.integers(0, 1))
    def retry(self, which):
        self.do(queue.retry, self.jobs[which])
        for each in self.among("failed", "cancelled", job=self.jobs[which]).values():
            each.state, each.losses = "queued", 0

    @invariant()
    def the_rows_agree_with_the_model(self):
        for task in self.do(lambda session: session.scalars(select(Task)).all()):
            expected = self.model[task.id]
            assert (task.state, task.attempt, task.losses) == (expected.state, expected.attempt, expected.losses)
            assert (task.lease_until is not None) == (task.worker is not None) == (task.state == "running")
            assert (task.finished_at is None) == (task.state in OPEN)
            assert (task.error_code is not None) == (task.state == "failed")


def test_any_order_of_events_keeps_the_protocol(database):
    run_state_machine_as_test(lambda: Queue(database), settings=settings(max_examples=15, stateful_step_count=40))
