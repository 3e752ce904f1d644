"""`fewlabel serve` on SQLite, under the faults that apply to it."""

EMBEDDED = True


def test_a_run_survives_a_dead_trainer_and_then_a_crash(lab, submit):
    run = submit()
    for fault in (lab.kill_trainer, lab.kill_everything):
        run.in_training()
        fault(0)
    assert (run.survived().attempt, run.task.losses) == (3, 2)


def test_a_restart_in_good_order_costs_a_run_nothing(lab, submit):
    run = submit().in_training()
    lab.deploy(0)
    assert (run.survived().attempt, run.task.losses) == (2, 0)


def test_a_machine_that_slept_goes_on_with_its_run(lab, submit):
    run = submit().in_training()
    lab.freeze_worker(0)
    assert run.survived().attempt == 1
