import signal
import sys
from contextlib import ExitStack

import pytest

from tests import servers
from tests.deployment import Deployment
from tests.faults.lab import Lab
from tests.servers import eventually, send

TIMES = {"lease_seconds": 2, "checkpoint_seconds": 0.1, "stall_seconds": 8}
SPEC = {"dataset": "iris", "method": "m2", "epochs": 200, "split": {"policy": "holdout"}}


@pytest.fixture(scope="module")
def lab(request, tmp_path_factory):
    """On Postgres and Redis, unless the module sets EMBEDDED."""
    if sys.platform != "linux":
        pytest.skip("the faults are made with Linux's /proc and prlimit")
    directory = tmp_path_factory.mktemp("lab")
    with ExitStack() as stack:
        postgres = redis = None
        urls = {}
        if not getattr(request.module, "EMBEDDED", False):
            postgres, redis = request.getfixturevalue("postgres"), stack.enter_context(servers.Redis(directory))
            urls = {"database_url": postgres.new_database(), "broker_url": redis.url}
        lab = Lab(stack.enter_context(Deployment(directory, **TIMES, **urls)), postgres, redis)
        lab.undisturbed = lab.evidence(lab.api.train(**SPEC)[1]["model"])
        yield lab


class Victim:
    """A job of one run."""

    def __init__(self, lab):
        self._lab, self.job = lab, lab.api.ok("POST", "/v1/jobs", json=SPEC)["id"]

    @property
    def task(self):
        return self._lab.tasks(self.job)[0]

    def in_training(self):
        """Wait until the attempt in progress has saved a checkpoint of its own."""
        folder = self._lab.deployment.home / "storage" / "jobs" / self.job
        inherited, saved = set(folder.glob("*/checkpoints/[!.]*")), set()
        # By the second, it has told its worker of the first.
        eventually(lambda: saved.update(folder.glob("*/checkpoints/[!.]*")) or len(saved - inherited) > 1)
        # Held still, or a quick machine could finish the run before the row names the checkpoint.
        send(trainers := self._lab.trainers(0), signal.SIGSTOP)
        eventually(lambda: (key := self.task.checkpoint) and not any(path.match(key) for path in inherited))
        send(trainers, signal.SIGCONT)
        return self

    def survived(self):
        """Its task, once it has succeeded with the very results and files of an undisturbed run."""
        self._lab.api.finish(f"/v1/jobs/{self.job}")
        task, kept = self.task, self._lab.deployment.home / "storage" / "jobs" / self.job
        assert self._lab.evidence(task.id) == self._lab.undisturbed
        eventually(lambda: {path.parent for path in kept.rglob("*.*")} == {kept / task.id / str(task.attempt)})
        return task


@pytest.fixture
def submit(lab):
    return lambda: Victim(lab)
