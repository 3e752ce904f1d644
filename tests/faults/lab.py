"""A running service, and the things that go wrong with one. Each fault has been repaired when its method returns."""

import resource
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import redis
from sqlalchemy import select

from store import broker
from store.database import Database
from store.settings import Settings
from store.tables import Task
from tests.servers import children, eventually, free_port, send


class Lab:
    """With `postgres` and `redis`, an API and `workers` workers. Without, one `fewlabel serve`."""

    def __init__(self, deployment, postgres=None, redis=None, workers=1):
        self.deployment, self.postgres, self.redis = deployment, postgres, redis
        variables = {name.removeprefix("FEWLABEL_").lower(): value for name, value in deployment.environment.items()}
        self.settings = Settings(**{name: variables[name] for name in variables.keys() & Settings.model_fields})
        self.database, self._port = Database(self.settings.database_url), free_port()
        # The workers start first, and have to wait for the tables.
        self.workers = [deployment.start("worker") for _ in range(workers)] if postgres else [None]
        self._start_api()

    def tasks(self, job):
        with self.database.read() as session:
            return session.scalars(select(Task).where(Task.job_id == job).order_by(Task.id)).all()

    def _start_api(self):
        process = self.deployment.start("api" if self.postgres else "serve", "--port", str(self._port))
        self.api = self.deployment.client(process, self._port)
        self.api.read("/healthz")
        if not self.postgres:
            self.workers = [process]

    def _replace(self, index):
        self.workers[index].wait(60)
        if self.postgres:
            self.workers[index] = self.deployment.start("worker")
        else:
            self._start_api()

    def trainers(self, index):
        return children(self.workers[index].pid)

    def _outlast_a_lease(self):
        time.sleep(self.settings.lease_seconds + 2)

    def kill_worker(self, index):
        self.workers[index].kill()
        self._replace(index)

    def deploy(self, index):
        self.workers[index].terminate()
        self._replace(index)

    def freeze_worker(self, index):
        frozen = [self.workers[index].pid, *self.trainers(index)]
        send(frozen, signal.SIGSTOP)
        self._outlast_a_lease()
        send(frozen, signal.SIGCONT)

    def kill_trainer(self, index):
        send(self.trainers(index), signal.SIGKILL)

    def hang_trainer(self, index):
        """The worker has to notice. A trainer that it has not noticed by then was idle, or still starting."""
        hung = self.trainers(index)
        send(hung, signal.SIGSTOP)
        deadline = time.monotonic() + self.settings.stall_seconds + 3
        eventually(lambda: not set(hung) & set(self.trainers(index)) or time.monotonic() > deadline)
        send(set(hung) & set(self.trainers(index)), signal.SIGCONT)

    def truncate_checkpoints(self, index):
        stopped = self.trainers(index)
        send(stopped, signal.SIGSTOP)
        for path in self.deployment.home.glob("storage/jobs/*/*/checkpoints/*"):
            with suppress(FileNotFoundError), path.open("r+b") as file:
                file.truncate(1000)
        send(stopped, signal.SIGKILL)

    def fill_disk(self, index, until=None):
        """No file of this worker can grow, its log included."""

        def limit(size):
            for pids in (lambda: [self.workers[index].pid], lambda: self.trainers(index)):
                for pid in pids():
                    with suppress(ProcessLookupError):
                        resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

        limit(0)
        try:
            (until or self._outlast_a_lease)()
        finally:
            limit(resource.RLIM_INFINITY)

    def kill_api(self, index):
        self.api.process.kill()
        self.api.process.wait()
        self._start_api()

    def kill_everything(self, index):
        processes = {self.api.process, *self.workers}
        send([pid for each in processes for pid in (*children(each.pid), each.pid)], signal.SIGKILL)
        servers = [server for server in (self.postgres, self.redis) if server]
        for server in servers:
            server.kill()
        for process in processes:
            process.wait()
        if self.postgres:
            self.workers = [self.deployment.start("worker") for _ in self.workers]
        for server in servers:
            server.start()
        self._start_api()

    def restart_postgres(self, index, meanwhile=lambda: None):
        self.postgres.kill()
        try:
            meanwhile()
            self._outlast_a_lease()
        finally:
            self.postgres.start()

    def flush_redis(self, index):
        redis.from_url(self.redis.url).flushall()

    def restart_redis(self, index, meanwhile=lambda: time.sleep(1)):
        self.redis.kill()
        try:
            meanwhile()
        finally:
            self.redis.start()

    def repeat_wake_ups(self, index):
        app = broker.celery_app(self.redis.url)
        for _ in range(5):
            broker.wake(app, 16)

    def submit_at_once(self, spec, key):
        """The ids that 20 requests with one idempotency key get."""

        def submit(_):
            return self.api.ok("POST", "/v1/jobs", json=spec, headers={"Idempotency-Key": key})["id"]

        with ThreadPoolExecutor(20) as clients:
            return set(clients.map(submit, range(20)))

    def evidence(self, run):
        """All that a run produced, bar its timings."""
        view = self.api.read(f"/v1/runs/{run}")
        parts = [self.api.get(f"/v1/runs/{run}/{part}") for part in ("model", "history", "clusters", "predictions")]
        return view["metrics"], [part.raise_for_status().content for part in parts]
