"""How long the Python client takes, and how much of that is its own: `python -m benchmarks.client`.

It starts its own server. Each line has the call's seconds, and in brackets the CPU seconds of this process.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
import polars as pl

from cli.demo import throwaway_service


def table(rows: int) -> dict[str, object]:
    """Ids, 20 numbers, 5 categories, and 300 labels of 5 classes."""
    random = np.random.default_rng(0)
    x, y = random.normal(size=(20, rows)), random.integers(5, size=rows)
    numbers = {f"x{index}": column + y for index, column in enumerate(x)}
    towns = np.array([f"town {number}" for number in range(30)])
    categories = {f"c{index}": random.choice(towns, rows).tolist() for index in range(5)}
    labels = [f"class {each}" for each in y[:300]] + [None] * (rows - 300)
    return {"id": [f"{row:08}" for row in range(rows)], **numbers, **categories, "label": labels}


@contextmanager
def timed(step: str) -> Iterator[None]:
    wall, own = time.perf_counter(), time.process_time()
    yield
    print(f"  {step}: {time.perf_counter() - wall:.2f} ({time.process_time() - own:.2f})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000, 500_000])
    sizes = parser.parse_args().rows
    with throwaway_service() as client:
        client.train("iris", method="supervised")  # So that the worker has started.
        for rows in sizes:
            for library in (pd, pl):
                print(f"{rows:,} rows, {library.__name__}")
                frame = library.DataFrame(table(rows))
                with timed("send"):
                    data = client.upload(frame, wait=False)
                with timed("import"):
                    data.wait()
                with timed("train"):
                    job = client.train(data, method="supervised", split={"policy": "holdout"})
                with timed("predictions"):
                    job.predictions()


if __name__ == "__main__":
    main()
