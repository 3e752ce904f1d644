"""What large datasets cost the API. Each command starts a server of its own, and needs Linux.

python -m benchmarks.large download    its peak memory while it sends 200,000 x 300 scores
python -m benchmarks.large labels      the time and storage of posting one label, at 10,000 and 10 million rows
"""

import argparse
import io
import re
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from core.arrays import Ints
from core.data.folder import Folder
from tests.deployment import Api, Deployment

_POSTS = 1000


def _upload(api: Api, y: Ints) -> str:
    """A table with ids of its own, whose row i has the class `y[i]`, or none for -1."""
    x = y + np.random.default_rng(0).normal(0, 0.1, len(y))
    table = pl.DataFrame({"x": x, "label": y}).with_row_index("id")
    file = io.BytesIO()
    table.with_columns(id=pl.format("item-{}", "id"), label=pl.col("label").replace(-1, None)).write_parquet(file)
    id = api.ok("POST", "/v1/datasets", files={"file": ("large.parquet", file.getvalue())})["id"]
    _wait(api, f"/v1/datasets/{id}")
    return id


def _wait(api: Api, path: str) -> None:
    while (resource := api.read(path, wait=60))["state"] in ("queued", "running"):
        pass
    assert resource["state"] == "succeeded", resource["error"]


def download(api: Api) -> None:
    rows = np.arange(200_000)
    spec = {"dataset": _upload(api, np.where(rows < 900, rows % 300, -1)), "method": "supervised"}
    job = api.ok("POST", "/v1/jobs", json=spec | {"split": {"policy": "none"}})["id"]
    _wait(api, f"/v1/jobs/{job}")
    run = api.read(f"/v1/jobs/{job}/results")["model"]

    def fetch(_: int) -> int:
        with api.stream("GET", f"/v1/runs/{run}/predictions") as response:
            return sum(map(len, response.raise_for_status().iter_bytes()))

    def peak() -> str:
        status = Path(f"/proc/{api.process.pid}/status").read_text()
        return f"{int(re.findall(r'VmHWM:[^0-9]*([0-9]+)', status)[0]) * 1024 / 1e6:,.0f} MB"

    print(f"Peak memory of the API before: {peak()}")
    for clients in (1, 3):
        started = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            size = max(pool.map(fetch, range(clients)))
        print(f"{clients} x {size / 1e6:,.0f} MB in {time.perf_counter() - started:.1f} s: {peak()}")


def labels(api: Api) -> None:
    def timed(method: str, path: str, **options: object) -> float:
        started = time.perf_counter()
        api.ok(method, path, **options)
        return 1000 * (time.perf_counter() - started)

    def stored() -> int:
        return sum(file.size for file in Folder(api.deployment.home).files() if id in file.name)

    for rows in (10_000, 10_000_000):
        random = np.random.default_rng(0)
        id = _upload(api, random.integers(-1, 3, rows))
        path, before = f"/v1/datasets/{id}/labels", stored()
        posts = [timed("POST", path, json={"labels": {f"item-{row}": "1"}}) for row in random.choice(rows, _POSTS)]
        first, last = (min(timed("GET", path, params={"version": each}) for _ in range(3)) for each in (1, _POSTS + 1))
        print(
            f"{rows:,} rows, {_POSTS:,} posts: median {statistics.median(posts):.0f} ms, first {posts[0]:.0f} ms, "
            f"slowest {max(posts):.0f} ms, {(stored() - before) / _POSTS:,.0f} bytes each. "
            f"A page of labels: {first:.0f} ms at the first version, {last:.0f} ms at the last."
        )


def main() -> None:
    commands = {"download": download, "labels": labels}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=commands)
    command = commands[parser.parse_args().command]
    with tempfile.TemporaryDirectory() as directory, Deployment(Path(directory)) as deployment:
        command(deployment.listen("serve"))


if __name__ == "__main__":
    main()
