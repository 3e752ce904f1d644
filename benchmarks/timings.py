"""Every import, selection, method and prediction through HTTP, each beside its nearest alternative.

    python benchmarks/timings.py [PART...] [--small]

It makes its own inputs, starts its own server, and prints the table of docs/studies/timings.md.
"""

import argparse
import io
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import alternatives
import fastexcel
import numpy as np
import polars as pl
import synthetic
from sklearn.preprocessing import scale

from cli.demo import throwaway_service
from core.features.pretrained import DENSENET121, DINOV2, RESNET18
from core.methods.registry import parse_spec
from fewlabel.connection import Connection, Json, succeeded

_Result = TypeVar("_Result")

_STEPS, _LABELS, _BUDGET = 200, 640, 100
_LEARNERS: dict[str, tuple[Json, str, alternatives.Learner]] = {
    "`propagation`": ({"method": "propagation"}, "LabelSpreading", alternatives.spreading),
    "`tsvm`": ({"method": "tsvm"}, "SelfTraining on Nystroem features", alternatives.self_training),
    "`sssvad`": ({"method": "sssvad"}, "KMeans from labelled rows", alternatives.seeded_clusters),
    "`logistic`": ({"method": "supervised"}, "LogisticRegression", alternatives.logistic),
    "`mlp`": ({"method": "supervised", "model": "mlp"}, "MLPClassifier", alternatives.perceptron),
}


@dataclass(frozen=True)
class Timing:
    work: str
    input: str
    seconds: float
    alternative: str = ""
    its_seconds: float | None = None

    def row(self) -> str:
        beside = f"{self.its_seconds:.3f} | {self.seconds / self.its_seconds:.2f}" if self.its_seconds else " | "
        return f"| {self.work} | {self.input} | {self.seconds:.2f} | {self.alternative} | {beside} |"


def timed(work: Callable[..., _Result], *arguments: Any) -> tuple[_Result, float]:
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


@dataclass(frozen=True)
class Bench:
    client: Connection
    scratch: Path
    large: bool

    def sizes(self, small: int, large: int) -> tuple[int, ...]:
        return (small, large) if self.large else (small,)

    def finished(self, kind: str, resource: Json) -> Json:
        while resource["state"] in ("queued", "running"):
            resource = self.client.get(f"/v1/{kind}/{resource['id']}", wait=60)
        return succeeded(resource)

    def do(self, kind: str, body: Json) -> Json:
        return self.finished(kind, self.client.post(f"/v1/{kind}", body))

    def upload(self, path: Path) -> str:
        """A new dataset, so that no timing gains from what another has cached."""
        with path.open("rb") as file:
            posted = self.client.request("POST", "/v1/datasets", files={"file": (path.name, file)})
        return self.finished("datasets", posted.json())["id"]

    def train(self, spec: Json) -> tuple[Json, float]:
        """The job's one run, and the seconds from its POST to its end."""
        job, seconds = timed(self.do, "jobs", {"split": {"policy": "holdout"}} | spec)
        run = self.client.get(f"/v1/jobs/{job['id']}/results")["model"]
        return self.client.get(f"/v1/runs/{run}"), seconds

    def pool(self, run: Json, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that a run trained on, and their classes where it saw them, else -1."""
        roles = pl.read_csv(self.client.read(f"/v1/runs/{run['id']}/predictions"), columns=["role"])["role"].to_numpy()
        rows = np.flatnonzero(roles != "test")
        return rows, np.where(roles == "labelled", y, -1)[rows]

    def table(self, rows: int) -> tuple[Path, np.ndarray, np.ndarray]:
        frame, path = synthetic.table(rows), self.scratch / "table.parquet"
        frame.write_parquet(path)
        return path, frame.drop("label").to_numpy(order="c"), frame["label"].fill_null(-1).to_numpy()

    def digits(self, rows: int, seed: int = 0) -> tuple[Path, np.ndarray, np.ndarray]:
        (x, y), path = synthetic.digits(rows, seed), self.scratch / f"digits-{seed}.npz"
        np.savez_compressed(path, x=x, y=y)
        return path, x, y


def imports(bench: Bench) -> Iterator[Timing]:
    def compare(form: str, size: str, path: Path, name: str, read: Callable[[Path], object]) -> Timing:
        dataset, seconds = timed(bench.upload, path)
        bench.client.request("DELETE", f"/v1/datasets/{dataset}")
        return Timing(f"Import {form}", size, seconds, name, timed(read, path)[1])

    def read_xlsx(path: Path) -> pl.DataFrame:
        return fastexcel.read_excel(path).load_sheet(0).to_polars()

    for form, write, large, name, read in (
        ("CSV", pl.DataFrame.write_csv, 1_000_000, "polars", pl.read_csv),
        ("Parquet", pl.DataFrame.write_parquet, 200_000, "polars", pl.read_parquet),
        ("xlsx", synthetic.write_xlsx, 20_000, "fastexcel", read_xlsx),
    ):
        for rows in bench.sizes(2_000, large):
            write(synthetic.table(rows), path := bench.scratch / f"table.{form.lower()}")
            yield compare(form, f"{rows:,} x 50", path, name, read)
    for rows in bench.sizes(2_000, 30_000):
        yield compare("npz", f"{rows:,} digits", bench.digits(rows)[0], "NumPy", lambda path: dict(np.load(path)))
    for count in bench.sizes(32, 1_000):
        synthetic.write_photos(count, path := bench.scratch / "photos.zip")
        yield compare("zip", f"{count:,} photos", path, "Pillow loop", alternatives.photos)


def selections(bench: Bench) -> Iterator[Timing]:
    for rows in bench.sizes(2_000, 100_000):
        path, x, _ = bench.table(rows)
        dataset, theirs = bench.upload(path), timed(alternatives.nearest_centres, scale(x), _BUDGET)[1]
        run = bench.train({"dataset": dataset, "method": "supervised"})[0]["id"]
        for policy in "kmeans", "herding", "centroid", "vcnn", "uncertain":
            fields = {"run": run} if policy == "uncertain" else {}
            _, seconds = timed(
                bench.do, "selections", {"dataset": dataset, "budget": _BUDGET, "policy": policy} | fields
            )
            yield Timing(f"Select by `{policy}`", f"{rows:,} x 50", seconds, *(() if fields else ("KMeans", theirs)))


def extractors(bench: Bench) -> Iterator[Timing]:
    for count in bench.sizes(32, 160):
        synthetic.write_photos(count, path := bench.scratch / "photos.zip")
        dataset = bench.upload(path)
        for name, model in {"dinov2": DINOV2, "resnet18": RESNET18, "densenet121": DENSENET121}.items():
            _, seconds = timed(bench.do, "selections", {"dataset": dataset, "budget": 10, "features": name})
            x, embedding = timed(alternatives.embedded, model, alternatives.photos(path, model.side))
            theirs = embedding + timed(alternatives.nearest_centres, x, 10)[1]
            yield Timing(f"Select on `{name}`", f"{count:,} photos", seconds, "timm loop, KMeans", theirs)


def learners(bench: Bench) -> Iterator[Timing]:
    def predict(run: str, dataset: str) -> bytes:
        prediction = bench.do("predictions", {"run": run, "dataset": dataset})
        return bench.client.read(f"/v1/predictions/{prediction['id']}/rows")

    def write_scores(model: Any, x: np.ndarray) -> None:
        pl.DataFrame(model.predict_proba(x)).write_csv(io.BytesIO())

    for rows in bench.sizes(2_000, 60_000):
        (path, x, y), size = bench.table(rows), f"{rows:,} x 50"
        for work, (spec, name, fit) in _LEARNERS.items():
            run, seconds = bench.train({"dataset": bench.upload(path)} | spec)
            pool, seen = bench.pool(run, y)
            model, fitting = timed(fit, x[pool], seen, parse_spec(run["spec"]))
            scoring = timed(partial(write_scores, model) if hasattr(model, "predict_proba") else model.predict, x)[1]
            yield Timing(f"Train {work}", size, seconds, name, fitting + scoring)
            if work in ("`propagation`", "`logistic`"):
                yield Timing(
                    f"Predict with {work}", size, timed(predict, run["id"], bench.upload(path))[1], name, scoring
                )


def networks(bench: Bench) -> Iterator[Timing]:
    def epochs(rows: int, batch_size: int) -> Json:
        return {"epochs": max(1, round(_STEPS * batch_size / rows)), "batch_size": batch_size}

    for rows in bench.sizes(2_000, 17_000):
        (path, x, y), pool_rows = bench.digits(rows), rows * 3 // 4
        target = {"target": bench.upload(bench.digits(rows, seed=1)[0]), "on_collapse": "note"}
        for work, spec, plain in (
            (
                "smallnet",
                {"method": "supervised", "model": "smallnet"} | epochs(_LABELS, 64),
                alternatives.plain_smallnet,
            ),
            (
                "fixmatch",
                {"method": "fixmatch", "start": "labels"} | epochs(pool_rows, 32),
                alternatives.plain_fixmatch,
            ),
            ("dann", {"method": "dann"} | target | epochs(_LABELS, 64), alternatives.plain_dann),
            ("m2", {"method": "m2"} | epochs(pool_rows, 256), None),
        ):
            labels = {"policy": "stratified", "budget": _LABELS}
            run, seconds = bench.train({"dataset": bench.upload(path), "labels": labels} | spec)
            beside: tuple[Any, ...] = ()
            if plain:
                seen = np.where(np.arange(pool_rows) < _LABELS, y[:pool_rows], -1)
                network, fitting = timed(plain, alternatives.Loop(x[:pool_rows], seen, parse_spec(run["spec"])))
                beside = "PyTorch loop", fitting + timed(alternatives.answers, network, x)[1]
            yield Timing(f"Train `{work}`", f"{rows:,} digits", seconds, *beside)


_PARTS = {part.__name__: part for part in (imports, selections, extractors, learners, networks)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(_PARTS)}; by default all")
    parser.add_argument("--small", action="store_true", help="leave out the large inputs")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(_PARTS):
        parser.error(f"there is no part {min(unknown)}")
    warnings.filterwarnings("ignore", module="sklearn")  # Of its iteration limits.

    with throwaway_service() as client, tempfile.TemporaryDirectory() as scratch:
        bench = Bench(client.http, Path(scratch), not options.small)
        # A worker loads its libraries once. Ours are loaded already.
        bench.train({"dataset": "iris", "method": "supervised", "model": "mlp"})
        print("| Work | Input | fewlabel, s | Alternative | Its time, s | Ratio |\n|---|---|--:|---|--:|--:|")
        for part in options.parts or _PARTS:
            # Each piece of work on its small input, and under it on its large one.
            timings = list(_PARTS[part](bench))
            works = [timing.work for timing in timings]
            for timing in sorted(timings, key=lambda timing: works.index(timing.work)):
                print(timing.row(), flush=True)


if __name__ == "__main__":
    main()
