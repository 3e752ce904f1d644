"""The API's latency with 100,000 runs in Postgres while a job trains, and a small job's time from POST to results.

    python -m benchmarks.load

It starts Postgres, Redis, an API and a worker of its own. The load comes from the same machine.
"""

import asyncio
import gc
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import psycopg

from tests import servers
from tests.deployment import Api, Deployment

_RATE, _SECONDS, _WAITING = 100, 15, 200
_HOLDOUT = {"dataset": "digits", "method": "m2", "split": {"policy": "holdout"}}
_SMALL = {"dataset": "iris", "method": "supervised"}


def _grid(api: Api) -> dict[str, Any]:
    catalog = api.read("/v1/catalog")
    cells = {"prior": catalog["priors"], "divergence": catalog["divergences"], "binarize": [False, True]}
    return _HOLDOUT | {"seeds": [0, 1, 2], "grid": cells | {"recipe": ["tuned", "paper"]}}


def _fill(api: Api, database_url: str) -> None:
    """100,000 runs, marked as finished. Nothing that is timed here reads their metrics."""
    for _ in range(20):
        api.ok("POST", "/v1/jobs", json=_HOLDOUT | {"seeds": list(range(5000))})
    with psycopg.connect(database_url, autocommit=True) as sql:
        sql.execute("UPDATE tasks SET state = 'succeeded', progress = 1, started_at = now(), finished_at = now()")
        sql.execute("VACUUM ANALYZE")


async def _get(api: Api, path: str) -> bytes:
    """A bare request on a new connection: an HTTP library would take a large share of the two cores."""
    reader, writer = await asyncio.open_connection(api.base_url.host, api.base_url.port)
    head = f"Host: here\r\nConnection: close\r\nAuthorization: {api.headers['Authorization']}"
    writer.write(f"GET {path} HTTP/1.1\r\n{head}\r\n\r\n".encode())
    try:
        response = await reader.read()
    finally:
        writer.close()
    assert response.startswith(b"HTTP/1.1 200"), response[:300]
    return response


async def _poll(api: Api, job: str, beside: list[str]) -> str:
    """Requests go out on schedule whatever the answers do, and are timed from when they were due."""
    waiting = [asyncio.create_task(_get(api, path)) for path in beside]
    start = time.perf_counter() + (5 if beside else 0)

    async def timed(due: float) -> float:
        await asyncio.sleep(due - time.perf_counter())
        await _get(api, f"/v1/jobs/{job}")
        return time.perf_counter() - due

    seconds = await asyncio.gather(*(timed(start + index / _RATE) for index in range(_RATE * _SECONDS)))
    assert not any(task.done() for task in waiting), "a waiting client was dropped"
    cuts = statistics.quantiles(seconds, n=100)
    return f"median {cuts[49] * 1000:.0f} ms, p99 {cuts[98] * 1000:.0f} ms"


def _small_job(api: Api) -> str:
    def once(seed: int) -> float:
        started, job = time.perf_counter(), api.ok("POST", "/v1/jobs", json=_SMALL | {"seeds": [seed]})["id"]
        assert api.read(f"/v1/jobs/{job}/results", wait=60)["state"] == "succeeded"
        return time.perf_counter() - started

    servers.eventually(lambda: api.read("/v1/workers")["items"])
    first, *later = map(once, range(11))
    return f"the first {first:.2f} s, then median {statistics.median(later):.2f} s, worst {max(later):.2f} s of 10"


def measure(deployment: Deployment, database_url: str) -> None:
    api = deployment.listen("api")
    _fill(api, database_url)
    deployment.start("worker")
    print(f"| `supervised` on `iris`, POST to results | {_small_job(api)} |")
    spec, times = _grid(api), []
    for _ in range(5):
        started, job = time.perf_counter(), api.ok("POST", "/v1/jobs", json=spec)
        times.append(time.perf_counter() - started)
    print(f"| Accepting a grid of {sum(job['runs'].values())} runs | worst {max(times):.2f} s of 5 |")

    queued = [api.ok("POST", "/v1/jobs", json=_HOLDOUT | {"priority": -1})["id"] for _ in range(_WAITING)]
    path = f"/v1/jobs/{job['id']}"
    gc.disable()
    for name, beside in {
        "": [],
        f", beside {_WAITING} long polls on as many jobs": [f"/v1/jobs/{id}?wait=60" for id in queued],
        f", beside {_WAITING} event streams of that job": [f"{path}/events"] * _WAITING,
    }.items():
        figures = asyncio.run(_poll(api, job["id"], beside))
        assert api.read("/v1/workers")["items"][0]["tasks"], "nothing was training"
        print(f"| Polling it {_RATE} times a second{name} | {figures} |", flush=True)


def main() -> None:
    os.environ.pop("OMP_NUM_THREADS", None)
    with tempfile.TemporaryDirectory() as name, servers.postgres() as postgres, servers.Redis(Path(name)) as redis:
        url = postgres.new_database()
        with Deployment(Path(name), database_url=url, broker_url=redis.url) as deployment:
            measure(deployment, url)
        with Deployment(Path(name)) as embedded:
            print(f"| `supervised` on `iris` under `fewlabel serve` | {_small_job(embedded.listen('serve'))} |")


if __name__ == "__main__":
    main()
