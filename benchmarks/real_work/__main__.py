"""fewlabel beside the best alternatives on real data, through the HTTP API of a service that this starts.

    pip install '.[benchmarks]'
    python -m benchmarks.real_work DATA [STUDY...]

DATA holds `tables/*.csv`, `text/agnews.csv` and `photos/*.zip`. Each study prints Markdown tables of test accuracy.
"""

import argparse
import io
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.real_work import rivals
from benchmarks.real_work.data import Data, Shelf
from cli.demo import throwaway_service
from core.arrays import Array, Ints
from fewlabel.connection import Connection, Json, succeeded

ROUND, ROUNDS = 30, 8
SIZES = [ROUND * number for number in range(1, ROUNDS + 1)]
FEW = [60, 240]
PER_CLASS = 15
DOMAINS = [("pacs-photo", "pacs-sketch", "pacs-cartoon"), ("solar-mono", "solar-poly")]


@dataclass
class Bench:
    client: Connection
    shelf: Shelf
    seeds: range
    _uploads: dict[str, tuple[str, str]] = field(default_factory=dict)

    def finished(self, kind: str, **request: Any) -> Json:
        resource = self.client.request("POST", f"/v1/{kind}", **request).json()
        while resource["state"] in ("queued", "running"):
            resource = self.client.get(f"/v1/{kind}/{resource['id']}", wait=60)
        return succeeded(resource)

    def upload(self, file: tuple[str, bytes]) -> str:
        return self.finished("datasets", files={"file": file})["id"]

    def results(self, **spec: Any) -> Json:
        return self.client.get(f"/v1/jobs/{self.finished('jobs', json=spec)['id']}/results")

    def user(self, data: Data, seed: int) -> "User":
        """Each dataset is uploaded once, so that its photos are embedded once."""
        if data.name not in self._uploads:
            pool, test = (self.upload(data.file(rows)) for rows in data.parts)
            self._uploads[data.name] = pool, test
        return User(self, data, seed, *self._uploads[data.name])

    def families(self) -> dict[str, list[Data]]:
        """By their rival."""
        embedded = [self.shelf.texts("agnews"), *map(self.shelf.photos, ("eurosat", "flowers"))]
        return {"CatBoost": self.shelf.tables(), "Logistic regression": embedded}


@dataclass
class User:
    """Someone who knows the true labels, and shows the service only those that it is given."""

    bench: Bench
    data: Data
    seed: int
    pool: str
    test: str
    _labelled: dict[int, str] = field(default_factory=dict)
    _selections: list[str] = field(default_factory=list)
    _run: str | None = None

    def _post(self, labels: dict[int, Any]) -> None:
        suffix = ".jpg" if self.data.photos else ""
        body = {"labels": {f"{row}{suffix}": label for row, label in labels.items()}}
        self.bench.client.post(f"/v1/datasets/{self.pool}/labels", body)

    def select(self) -> list[int]:
        spec = {"dataset": self.pool, "budget": ROUND, "run": self._run, "seed": self.seed}
        selection = self.bench.finished("selections", json=spec)
        self._selections.append(selection["id"])
        return [int(Path(item["id"]).stem) for item in selection["items"]]

    def accuracy_after(self, rows: Iterable[int]) -> float:
        """Label these rows too, train the model that a default job's refit is, and score it on the test part."""
        self._labelled |= {int(row): str(self.data.y[row]) for row in rows}
        self._post(self._labelled)
        if len(classes := set(self._labelled.values())) == 1:
            return float(np.mean(self.data.y[self.data.parts[1]] == classes.pop()))
        self._run = self.bench.results(dataset=self.pool, seeds=[self.seed], split={"policy": "none"})["model"]
        id = self.bench.finished("predictions", json={"run": self._run, "dataset": self.test})["id"]
        found = pd.read_csv(io.BytesIO(self.bench.client.read(f"/v1/predictions/{id}/rows")), dtype=str)
        return float(np.mean(found["predicted"] == self.data.y[[int(Path(id).stem) for id in found["id"]]]))

    def curve(self, batches: Iterable[Iterable[int]]) -> list[float]:
        """The accuracy after each batch. It leaves the dataset unlabelled again."""
        accuracies = list(map(self.accuracy_after, batches))
        self._post(dict.fromkeys(self._labelled))
        for id in self._selections:
            self.bench.client.request("DELETE", f"/v1/selections/{id}")
        return accuracies


def shuffled(data: Data, seed: int) -> Ints:
    return np.random.default_rng(seed).permutation(data.parts[0])


def by_class(data: Data, seed: int) -> Ints:
    rows = shuffled(data, seed)
    return np.concatenate([rows[data.y[rows] == name][:PER_CLASS] for name in np.unique(data.y)])


def rival_accuracies(shelf: Shelf, rival: str, data: Data, seed: int) -> Array:
    """On the same rows as fewlabel gets in the study `few`."""
    test, sets = data.parts[1], [*(shuffled(data, seed)[:size] for size in FEW), by_class(data, seed)]

    def measure() -> Array:
        return np.array([np.mean(rivals.fit(rival, data, rows, seed)[0][test] == data.y[test]) for rows in sets])

    return shelf.cached(f"{data.name}-few-{seed}", measure)


def rival_loop(shelf: Shelf, rival: str, data: Data, seed: int) -> Array:
    measure = partial(rivals.margin_loop, rival, data, shuffled(data, seed), SIZES, seed)
    return shelf.cached(f"{data.name}-loop-{seed}", measure)


def table(headers: Iterable[object], rows: Iterable[tuple[str, Any]], *, mean: bool = True) -> None:
    """Shares as percentages, a row as soon as it is known."""

    def line(*cells: object) -> None:
        print("|", " | ".join(map(str, cells)), "|", flush=True)

    print()
    line("", *(headers := list(headers)))
    line("---", *["--:"] * len(headers))
    seen = []
    for name, shares in rows:
        seen.append(shares)
        line(name, *(f"{100 * share:.1f}" for share in shares))
    if mean:
        line("Mean", *(f"{100 * share:.2f}" for share in np.mean(seen, axis=0)))


def few(bench: Bench) -> None:
    """Random labels, and equally many of each class."""

    def measure(rival: str, data: Data, seed: int) -> Array:
        ours = bench.user(data, seed).curve(shuffled(data, seed)[:size] for size in FEW)
        ours += bench.user(data, seed).curve([by_class(data, seed)])
        return np.column_stack([ours, rival_accuracies(bench.shelf, rival, data, seed)]).ravel()

    for rival, family in bench.families().items():
        labels = [*(f"{size} random" for size in FEW), f"{PER_CLASS} a class"]
        rows = ((data.name, np.mean([measure(rival, data, seed) for seed in bench.seeds], axis=0)) for data in family)
        table((header for each in labels for header in (f"fewlabel, {each}", rival)), rows)


def loop(bench: Bench) -> None:
    """Rounds of select, label and train."""

    def measure(rival: str, data: Data, seed: int) -> Any:
        user = bench.user(data, seed)
        chosen = user.curve(user.select() for _ in SIZES)
        drawn = bench.user(data, seed).curve(shuffled(data, seed)[:size] for size in SIZES)
        return chosen, drawn, rival_loop(bench.shelf, rival, data, seed)

    for rival, family in bench.families().items():
        arms = ["fewlabel's loop", "fewlabel, random labels", f"{rival}, margin sampling"]
        curves = np.array([[measure(rival, data, seed) for seed in bench.seeds] for data in family]).mean(1)
        over_sets = curves.mean(0)
        table([*SIZES, "Mean"], zip(arms, np.column_stack([over_sets, over_sets.mean(1)]), strict=True), mean=False)
        table((f"{arm}, {SIZES[-1]}" for arm in arms), zip((d.name for d in family), curves[..., -1], strict=True))


def adaptation(bench: Bench) -> None:
    """`dann` between all domains of a kind. The target's training part has no labels that a method could see."""

    def uploaded(name: str) -> tuple[Data, str]:
        data = bench.shelf.photos(name)
        tested = set(data.parts[1])
        file = data.file(np.arange(len(data.y)), lambda row: f"{'test' if row in tested else 'train'}/{data.y[row]}/")
        return data, bench.upload(file)

    def rows() -> Iterator[tuple[str, list[float]]]:
        for names in DOMAINS:
            for (source, id), (target, other) in permutations(map(uploaded, names), 2):
                (cell,) = bench.results(method="dann", dataset=id, target=other, seeds=list(bench.seeds))["cells"]
                ours = [cell[figure]["mean"] for figure in ("baseline_accuracy", "accuracy")]
                yield f"{source.name} to {target.name}", [*ours, *rivals.adapted(source, target)]

    table(["Source only", "Adapted", "Logistic regression", "Subspace alignment"], rows())


STUDIES: dict[str, Callable[[Bench], None]] = {study.__name__: study for study in (few, loop, adaptation)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(STUDIES)}; by default all")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the rivals' embeddings and figures")
    arguments = parser.parse_args()
    if unknown := set(arguments.studies) - set(STUDIES):
        parser.error(f"there is no study {unknown.pop()!r}")
    with tempfile.TemporaryDirectory() as scratch, throwaway_service() as client:
        bench = Bench(client.http, Shelf(arguments.data, arguments.cache or Path(scratch)), range(arguments.seeds))
        for name in arguments.studies or STUDIES:
            print(f"\n## {name}\n\n{STUDIES[name].__doc__}")
            STUDIES[name](bench)


if __name__ == "__main__":
    main()
