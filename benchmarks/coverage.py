"""The figures of docs/studies/coverage.md, measured through a running server's HTTP API.

    python benchmarks/coverage.py DATA STUDY...

DATA holds `cifar10-7k.npz` and `torchvision/`. The server is found as the command line finds it. Each study prints the
rows of a Markdown table.
"""

import argparse
from collections.abc import Callable
from math import sqrt
from pathlib import Path
from statistics import fmean, stdev

from accuracy import SEEDS, Bench, example, percent, row
from scipy.stats import f
from torchvision.datasets import FashionMNIST

from fewlabel.connection import Json

SUBSET_ROWS, SHORT_EPOCHS = 12_000, 8


def fashion_subset(bench: Bench) -> Json:
    """The spec field that names the first images of Fashion-MNIST's training part."""
    images = FashionMNIST(bench.data / "torchvision", download=True)
    x, y = images.data[:SUBSET_ROWS].numpy(), images.targets[:SUBSET_ROWS].numpy()
    return {"dataset": bench.arrays("fashion-mnist-12k.npz", x=x, y=y)}


def clusters_of(bench: Bench, cells: list[Json], index: int) -> list[Json]:
    """Those of one cell of a job, weakest first."""
    job = bench.client.http.get(f"/v1/runs/{cells[index]['runs'][0]}")["job"]
    return bench.client.http.get(f"/v1/jobs/{job}/clusters", cell=index, limit=1000)["items"]


def smallnet(bench: Bench) -> None:
    spec = {"dataset": "fashion-mnist", "method": "supervised", "model": "smallnet", "seeds": SEEDS}
    bench.report("Fashion-MNIST", spec)


def exclusion_table(bench: Bench, spec: Json) -> None:
    """Clusters kept out of training and of testing, accuracy, and the coverage of both sides."""
    for cell in bench.cells(spec | {"epochs": SHORT_EPOCHS}):
        sides = (f"{cell[side]['mean']:.3f}" for side in ("train_coverage", "test_coverage"))
        row(*cell["params"].values(), percent(cell["accuracy"]), *sides)


def fashion(bench: Bench) -> None:
    exclusion_table(bench, example("coverage") | fashion_subset(bench))


def cifar(bench: Bench) -> None:
    exclusion_table(bench, example("coverage-cifar10") | {"dataset": bench.dataset("cifar10-7k.npz")["id"]})


def spread(bench: Bench) -> None:
    """By seeds: accuracy under each policy, and the ratio of their standard deviations with its 95% F interval."""
    spec = {"method": "supervised", "clusters": {"features": "densenet121"}, "seeds": list(range(100))}
    cells = bench.cells(spec | fashion_subset(bench) | {"grid": {"split.policy": ["holdout", "coverage"]}})
    accuracies = [
        [bench.client.http.get(f"/v1/runs/{id}")["metrics"]["accuracy"] for id in cell["runs"]] for cell in cells
    ]
    for n in (20, 100):
        holdout, coverage = ({"mean": fmean(each[:n]), "std": stdev(each[:n])} for each in accuracies)
        ratio, factor = coverage["std"] / holdout["std"], sqrt(f.ppf(0.975, n - 1, n - 1))
        row(n, percent(holdout), percent(coverage), f"{ratio:.2f}", f"{ratio / factor:.2f} to {ratio * factor:.2f}")

    clusters = clusters_of(bench, cells, 1)
    classes = [[each for each in clusters if each["class"] == name] for name in {each["class"] for each in clusters}]
    expected = sqrt(sum(variance([each]) for each in clusters) / sum(map(variance, classes)))
    row("expected from the recalls", "", "", f"{expected:.2f}", "")


def variance(stratum: list[Json]) -> float:
    """Of a fixed model's hits among test rows that are drawn at random from these clusters together."""
    rows, hits = sum(each["test_size"] for each in stratum), sum(each["test_size"] * each["recall"] for each in stratum)
    return hits * (1 - hits / rows)


def fault(bench: Bench) -> None:
    """Cluster, class, rows; recall in a normal split and kept out; the drop; its place among the weakest in both."""
    cells = bench.cells(example("coverage-fault") | fashion_subset(bench))
    normal = clusters_of(bench, cells, 0)
    for index, cell in enumerate(cells[1:], 1):
        (id,), rankings = cell["params"]["split.exclude_train"], (normal, clusters_of(bench, cells, index))
        places = [[each["cluster"] for each in ranking].index(id) for ranking in rankings]
        before, after = (ranking[place] for ranking, place in zip(rankings, places, strict=True))
        assert after["train_size"] == 0
        recalls = (
            f"{100 * each:.1f}" for each in (before["recall"], after["recall"], before["recall"] - after["recall"])
        )
        row(
            id,
            FashionMNIST.classes[int(after["class"])],
            after["test_size"],
            *recalls,
            *(place + 1 for place in places),
        )


STUDIES: dict[str, Callable[[Bench], None]] = {
    each.__name__: each for each in (smallnet, fashion, cifar, spread, fault)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("studies", nargs="+", choices=STUDIES)
    arguments = parser.parse_args()
    for name in arguments.studies:
        STUDIES[name](Bench(arguments.data))
