from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select, text, update
from sqlalchemy.exc import OperationalError

from core.methods.registry import parse_spec
from store import datasets, jobs, queue, workers
from store.background import Sweeper
from store.database import Database, now
from store.migrate import migrate
from store.tables import Job, Task, Worker
from tests.api.team import check_in
from tests.servers import eventually

EXPIRED = -1


def submit(database, runs=1, owner="ann", key=None, **fields):
    spec = parse_spec({"dataset": "digits", "seeds": list(range(runs))} | fields)
    return jobs.submit(database, spec, owner, key)


def do(database, step, *arguments):
    with database.write() as session:
        return step(session, *arguments)


def claim(database, lease=60, worker="worker", devices=(None, "auto")):
    return next(iter(do(database, queue.claim, worker, lease, devices)), None)


def sweep(session):
    """Of the leases that were made EXPIRED."""
    moment = session.scalar(select(now()))
    return queue.sweep(session, {id: lease for id, lease in queue.leases(session).items() if lease[1] < moment})


def row(database, task):
    with database.read() as session:
        return session.get(Task, task.id)


def test_racing_workers_claim_each_task_once(database):
    submit(database, 40), submit(database, 40, owner="bob")
    with ThreadPoolExecutor(6) as workers:
        claimed = list(workers.map(lambda _: list(iter(lambda: claim(database), None)), range(6)))
    tasks = [task for share in claimed for task in share]
    assert len(tasks) == len({task.id for task in tasks}) == 80
    assert {task.attempt for task in tasks} == {1}


def test_a_worker_that_lost_its_lease_cannot_write(database):
    submit(database)
    stale = claim(database, EXPIRED)
    assert [task.id for task in do(database, sweep)] == [stale.id]
    current = claim(database)
    writes = [
        (queue.renew, 60, 0.5, "x"),
        (queue.succeed, []),
        (queue.fail, "a", "b"),
        (queue.lose, "a"),
        (queue.hand_back,),
    ]
    for write, *arguments in writes:
        with pytest.raises(queue.LeaseLost):
            do(database, write, stale, *arguments)
    do(database, queue.succeed, current, [])
    assert (row(database, current).state, current.attempt) == ("succeeded", 2)


def test_a_renewed_lease_is_not_swept_and_its_checkpoint_reaches_the_next_attempt(database):
    submit(database)
    task = claim(database, EXPIRED)
    seen = do(database, queue.leases)
    do(database, queue.renew, task, 60, 0.4, "half-way")
    assert do(database, queue.sweep, seen) == []
    do(database, queue.hand_back, task)
    assert claim(database).checkpoint == "half-way"


def test_three_losses_fail_a_run_but_hand_backs_are_free_and_retry_starts_afresh(database):
    job = submit(database)
    for _ in range(4):
        do(database, queue.hand_back, claim(database))
    for _ in range(3):
        task = claim(database, EXPIRED)
        do(database, sweep)
    assert (row(database, task).state, row(database, task).error_code, claim(database)) == ("failed", "lost", None)
    do(database, queue.retry, job)
    task = claim(database)
    assert (task.attempt, task.losses, task.error_code) == (8, 0, None)


def test_cancel_spares_finished_runs_and_fences_running_ones_even_after_a_retry(database):
    job = submit(database, 3)
    finished, running = claim(database), claim(database)
    do(database, queue.succeed, finished, [])
    assert len(do(database, queue.cancel, job)) == 2
    assert claim(database) is None
    assert finished.id not in do(database, queue.retry, job)
    with pytest.raises(queue.LeaseLost):
        do(database, queue.succeed, running, [])


def test_owners_and_their_jobs_take_turns(database):
    grid, small = submit(database, 20), submit(database, 2)
    assert claim(database).job_id == grid
    colleague = submit(database, 2, owner="bob")
    assert [claim(database).job_id for _ in range(6)] == [colleague, small, colleague, grid, small, grid]


def test_one_owners_short_tasks_hold_up_neither_a_colleagues_nor_a_job(database):
    for name, owner in [("iris", "ann"), ("digits", "ann"), ("mnist", "ann"), ("cifar10", "bob")]:
        do(database, datasets.request_load, name, owner)
    submit(database, owner="cat")
    assert sorted(claim(database).owner for _ in range(3)) == ["ann", "bob", "cat"]


def test_fifty_jobs_of_one_owner_hold_up_a_colleague_no_longer_than_the_work_in_hand(database):
    for _ in range(50):
        submit(database, priority=100)
    assert claim(database, worker="one").owner == "ann"
    submit(database, 3, owner="bob", priority=-100)
    first = claim(database, worker="two")
    do(database, queue.succeed, first, [])
    # Ann was served longer ago, but she has a worker and Bob has none.
    assert (first.owner, claim(database, worker="two").owner) == ("bob", "bob")


def test_an_upload_does_not_cost_its_owner_a_turn_at_training(database):
    submit(database, 5)
    first = claim(database)
    do(database, datasets.request_load, "iris", "bob")
    assert claim(database, worker="quick", devices=[None]).owner == "bob"
    submit(database, owner="bob")
    do(database, queue.succeed, first, [])
    assert claim(database).owner == "bob"


def test_priority_orders_the_jobs_of_one_owner(database):
    low, usual, high = submit(database, priority=-1), submit(database, 2), submit(database, 2, priority=5)
    assert [claim(database).job_id for _ in range(5)] == [high, high, usual, usual, low]


def test_a_worker_takes_only_the_runs_that_suit_it(database):
    on_gpu, on_cpu = submit(database, device="cuda"), submit(database, device="cpu")
    loading = do(database, datasets.request_load, "iris", "ann")
    assert (claim(database, devices=[None]).id, claim(database, devices=[None])) == (loading, None)
    assert claim(database, devices=["auto", "cpu"]).job_id == on_cpu
    assert claim(database, devices=["auto", "cpu"]) is None
    assert claim(database, devices=["auto", "cuda"]).job_id == on_gpu


def pack(database, most=9, lease=60):
    return [int(task.id[-4:]) for task in do(database, queue.claim, "worker", lease, ["auto", "cpu"], most)]


@pytest.mark.parametrize(
    ("fields", "packs"),
    [
        ({"dataset": "mnist", "grid": {"epochs": [1, 2]}}, [[0, 2], [1, 3]]),
        ({"grid": {"prior": ["normal", "cauchy"]}}, [[0, 1], [2, 3]]),
        ({"dataset": "mnist", "device": "cpu"}, [[0], [1]]),
    ],
)
def test_a_pack_holds_only_runs_that_can_train_together(database, fields, packs):
    submit(database, 2, method="m2", **fields)
    assert [pack(database), pack(database), pack(database)] == [*packs, []]


def test_a_pack_outlives_one_dead_worker_and_not_two(database):
    submit(database, 3, dataset="mnist", method="m2")
    for expected in ([0, 1], [0, 1], [0]):
        assert pack(database, 2, EXPIRED) == expected
        do(database, sweep)


def test_a_spare_core_lets_no_run_pass_work_that_needs_the_whole_worker(database):
    submit(database, 2, method="m2")
    assert do(database, queue.claim, "worker", 60, ["auto"], 1, True)
    submit(database, owner="bob")
    assert not do(database, queue.claim, "worker", 60, ["auto"], 1, True)


def test_one_idempotency_key_sent_at_once_makes_one_job(database):
    with ThreadPoolExecutor(20) as clients:
        ids = set(clients.map(lambda _: submit(database, 3, key="once"), range(20)))
    with database.read() as session:
        counts = [session.scalar(select(func.count()).select_from(table)) for table in (Job, Task)]
    assert (len(ids), counts) == (1, [1, 3])
    assert submit(database, 3, owner="bob", key="once") not in ids


def test_a_change_to_a_job_and_a_workers_last_writes_do_not_deadlock(postgres):
    migrate(database := Database(postgres.new_database()))
    job, task = submit(database), claim(database)
    with ThreadPoolExecutor() as api, database.write() as finishing:
        queue.renew(finishing, task, 60, 0.9, None)
        cancelled = api.submit(do, database, lambda session: queue.cancel(session, jobs.lock(session, job).id))
        eventually(lambda: finishing.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted")))
        queue.succeed(finishing, task, [])
        finishing.commit()
    assert (cancelled.result(), row(database, task).state) == ([], "succeeded")


def test_the_sweeper_waits_for_a_whole_lease_of_unbroken_contact(database, monkeypatch):
    submit(database)
    task, clock = claim(database, EXPIRED), [0]
    sweeper = Sweeper(database, 10, lambda: clock[0])

    def state_after(seconds):
        for _ in range(seconds):
            clock[0] += 1
            sweeper.tick()
        return row(database, task).state

    def away():
        raise OperationalError("", None, OSError())

    assert state_after(9) == "running"
    with monkeypatch.context() as outage:
        outage.setattr(database, "read", away)
        sweeper.tick()
    assert state_after(9) == "running"
    clock[0] += 60  # The sweeper's own process was frozen.
    assert state_after(10) == "running"
    assert state_after(1) == "queued"


def test_a_step_of_the_clock_strands_no_crashed_run_and_costs_no_healthy_one(database):
    submit(database, 2)
    # Leases as they look once the clock has gone back, or on, by an hour.
    crashed, healthy, clock = claim(database, 3600), claim(database, -3600), [0]
    sweeper = Sweeper(database, 10, lambda: clock[0])
    for clock[0] in range(11):
        do(database, queue.renew, healthy, clock[0] - 3590, 0.5, None)
        sweeper.tick()
    assert (row(database, crashed).state, row(database, healthy).state) == ("queued", "running")


def test_a_worker_that_died_before_the_clock_was_set_back_is_not_alive(database):
    do(database, check_in, "dead")
    assert do(database, workers.alive)
    do(database, lambda session: session.execute(update(Worker).values(seen_at=now(3600), expires_at=now(3630))))
    assert not do(database, workers.alive)
