"""The accuracies in the docs, measured through a running server's HTTP API.

    python benchmarks/accuracy.py DATA STUDY...

DATA holds `uci/*.csv`, `caltech5.zip`, `cifar10-7k.npz`, `mnist-m-15k.npz` and `office-surf-*.npz`, and `torchvision/`
for the studies that alter a built-in dataset. The server is found as the command line finds it. Each study prints
the rows of a Markdown table.
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from fewlabel import Client
from fewlabel.connection import Json

ROOT = Path(__file__).parent.parent
UCI = ("iris", "wine", "vehicle", "sonar", "ionosphere")
SEEDS = [0, 1, 2]


def example(name: str) -> Json:
    return json.loads((ROOT / "examples" / f"{name}.json").read_text())


def percent(figure: Json) -> str:
    return f"{100 * figure['mean']:.2f}" + ("" if figure["std"] is None else f" ± {100 * figure['std']:.2f}")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


class Bench:
    def __init__(self, data: Path) -> None:
        self.data, self.client = data, Client(show="progress")

    def dataset(self, file: str | Path) -> Json:
        """Uploaded once, so that its cached features serve later studies too."""
        path = self.data / file
        earlier = [each.json for each in self.client.datasets()]
        usable = (each for each in earlier if each["name"] == path.name and each["state"] == "succeeded")
        return next(usable, None) or self.client.upload(path).json

    def arrays(self, name: str, **arrays: Any) -> str:
        """The id of a dataset of these arrays."""
        with tempfile.TemporaryDirectory() as scratch:
            np.savez(file := Path(scratch, name), **arrays)
            return self.dataset(file)["id"]

    def cells(self, spec: Json) -> list[Json]:
        return [dict(cell) for cell in self.client.run(spec).results["cells"]]

    def report(self, title: str, spec: Json) -> None:
        """Accuracy, balanced accuracy, the baseline's two, and the seconds that each of the first runs took."""
        figures = ("accuracy", "balanced_accuracy", "baseline_accuracy", "baseline_balanced_accuracy")
        for cell in self.cells(spec):
            row(title, *cell["params"].values(), *(percent(cell[name]) for name in figures), self.seconds(cell))

    def seconds(self, cell: Json) -> list[float]:
        return [round(sum(self.client.http.get(f"/v1/runs/{id}")["seconds"].values()), 1) for id in cell["runs"][:3]]

    def six_sets(self) -> dict[str, tuple[Json, int]]:
        """The sets of Han et al.: the spec fields that name each, and its number of classes."""
        sets = {name: (self.dataset(f"uci/{name}.csv"), "auto") for name in UCI}
        sets["Caltech"] = self.dataset("caltech5.zip"), "handcrafted"
        return {
            name: ({"dataset": dataset["id"], "features": features}, len(dataset["classes"]))
            for name, (dataset, features) in sets.items()
        }


def on_own_features(spec: Json, fields: Json) -> Json:
    """Clusters and label policies see what the learner sees, as in the paper."""
    own = {"features": fields["features"]}
    return spec | fields | {"clusters": own, "labels": spec.get("labels", {}) | own}


def m2(bench: Bench) -> None:
    for dataset in ("mnist", "fashion-mnist"):
        bench.report(dataset, example("m2") | {"dataset": dataset})


def m2_paper(bench: Bench) -> None:
    bench.report("mnist", example("m2-paper-recipe"))


def m2_table(bench: Bench, name: str) -> None:
    """A table of Lee et al., with one seed: divergences by priors, then the baseline."""
    spec = example(name) | {"seeds": SEEDS[:1]}
    cells = bench.cells(spec)
    accuracies = {(cell["params"]["divergence"], cell["params"]["prior"]): cell["accuracy"] for cell in cells}
    row(spec["dataset"], *spec["grid"]["prior"])
    for divergence in spec["grid"]["divergence"]:
        row(divergence, *(percent(accuracies[divergence, prior]) for prior in spec["grid"]["prior"]))
    row("baseline", percent(cells[0]["baseline_accuracy"]))


def m2_grid(bench: Bench) -> None:
    m2_table(bench, "m2-study-mnist")


def m2_grid_fashion(bench: Bench) -> None:
    m2_table(bench, "m2-study-fashion-mnist-binary")


def m2_binary_test(bench: Bench) -> None:
    """The binarised table's default cell and its weakest ones, on grey test images and on ones drawn as 0 or 1."""
    from torchvision.datasets import FashionMNIST

    images = FashionMNIST(bench.data / "torchvision", train=False, download=True)
    drawn = np.random.default_rng(0).random(images.data.shape) < images.data.numpy() / 255
    names = np.array(images.classes)[images.targets.numpy()]
    binary = bench.arrays("fashion-mnist-binary.npz", x=np.uint8(255) * drawn, y=names)
    grid = [
        {"divergence": ["kl"], "prior": ["normal"]},
        {"divergence": ["total_variation"], "prior": ["beta_1_1", "exponential"]},
        {"divergence": ["alpha"], "prior": ["beta_1_1"]},
    ]
    for cell in bench.cells(example("m2-study-fashion-mnist-binary") | {"seeds": SEEDS[:1], "grid": grid}):
        metrics = bench.client.predict(cell["model"], binary).json["metrics"]
        row(*cell["params"].values(), percent(cell["accuracy"]), f"{100 * metrics['accuracy']:.2f}")


def m2_grid_paper(bench: Bench) -> None:
    bench.report("mnist", example("m2-study-paper-recipe") | {"seeds": SEEDS[:1]})


def propagation(bench: Bench) -> None:
    for dataset in ("mnist", "fashion-mnist"):
        bench.report(dataset, example("propagation") | {"dataset": dataset})
    cifar = {"dataset": bench.dataset("cifar10-7k.npz")["id"], "labels": {"budget": 40}}
    bench.report("cifar10-7k", example("propagation") | cifar)


def photos(bench: Bench) -> None:
    spec = {"method": "supervised", "labels": {"policy": "stratified", "budget": 25}, "seeds": SEEDS}
    bench.report("Caltech", spec | {"dataset": bench.dataset("caltech5.zip")["id"]})


def tables(bench: Bench) -> None:
    spec = {"labels": {"policy": "random"}, "seeds": list(range(10)), "grid": {"labels.fraction": [0.1, 0.2]}}
    for name in UCI:
        bench.report(name, spec | {"dataset": bench.dataset(f"uci/{name}.csv")["id"]})


def thinned_mnist(bench: Bench) -> Json:
    """200 random labels of MNIST with both parts thinned, so that class sizes fall geometrically from 20 to 1."""
    from torchvision.datasets import MNIST

    random, arrays = np.random.default_rng(0), {}
    for part in ("train", "test"):
        images = MNIST(bench.data / "torchvision", train=part == "train", download=True)
        y = images.targets.numpy()
        keep = random.random(len(y)) < 20.0 ** (-y / 9)
        arrays |= {f"x_{part}": images.data.numpy()[keep], f"y_{part}": y[keep]}
    return {"dataset": bench.arrays("mnist-20-to-1.npz", **arrays), "labels": {"policy": "random", "budget": 200}}


def methods(bench: Bench) -> None:
    """Within a setting, every method gets the same splits and labels."""
    names = ["supervised", "propagation", "tsvm", "sssvad", "m2", "fixmatch"]
    cifar = bench.dataset("cifar10-7k.npz")["id"]
    settings = {
        "MNIST": {},
        "Fashion-MNIST": {"dataset": "fashion-mnist", "labels": {"policy": "vcnn", "budget": 100}},
        "MNIST, 20 to 1": thinned_mnist(bench),
        "CIFAR-10": {"dataset": cifar, "features": "dinov2", "labels": {"policy": "vcnn", "budget": 40}},
        "vehicle": {"dataset": bench.dataset("uci/vehicle.csv")["id"], "labels": {"policy": "random", "fraction": 0.1}},
    }
    for title, setting in settings.items():
        bench.report(title, example("fixmatch") | setting | {"name": title, "grid": {"method": names}})


def policies(bench: Bench) -> None:
    columns = {}
    for name, (fields, classes) in bench.six_sets().items():
        spec = on_own_features(example("label-policies"), fields)
        spec["grid"][1]["labels.centres"] = [classes]
        columns[name] = bench.cells(spec)
    row("method", "policy", "centres", *columns, "UCI mean")
    for cells in zip(*columns.values(), strict=True):
        method, policy, *centres = cells[0]["params"].values()
        mean = fmean(cell["accuracy"]["mean"] for cell in cells[: len(UCI)])
        row(method, policy, "classes" if centres else "", *(percent(c["accuracy"]) for c in cells), f"{100 * mean:.2f}")


def budgets(bench: Bench) -> None:
    """Also draws docs/studies/label-budgets.png."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 5), layout="constrained")
    for axes, (name, (fields, _)) in zip(figure.subplots(2, 3).flat, bench.six_sets().items(), strict=True):
        spec = on_own_features(example("label-budgets"), fields)
        cells = bench.cells(spec)
        for policy in spec["grid"]["labels.policy"]:
            curve = [cell["accuracy"] for cell in cells if cell["params"]["labels.policy"] == policy]
            row(name, policy, *map(percent, curve))
            points = 100 * np.array([spec["grid"]["labels.fraction"], *zip(*(c.values() for c in curve), strict=True)])
            axes.errorbar(*points, marker="o", markersize=4, capsize=2, label=policy)
        axes.set_title(name)
        axes.grid(alpha=0.3)
    figure.axes[0].legend(loc="lower right")
    figure.supxlabel("Labelled share of the training rows (%)")
    figure.supylabel("TSVM accuracy (%)")
    figure.savefig(ROOT / "docs" / "studies" / "label-budgets.png", dpi=100)


def digit_pairs(bench: Bench) -> dict[str, Json]:
    mnist_m = bench.dataset("mnist-m-15k.npz")["id"]
    pairs = {
        "MNIST to MNIST-M": ("mnist", mnist_m),
        "MNIST to USPS": ("mnist", "usps"),
        "USPS to MNIST": ("usps", "mnist"),
    }
    return {title: {"dataset": source, "target": target} for title, (source, target) in pairs.items()}


def report_adaptation(bench: Bench, title: str, spec: Json) -> None:
    """Source-only, adapted and source accuracy, the distance before and after, and each run's seconds."""
    for cell in bench.cells(spec):
        accuracies = (percent(cell[name]) for name in ("baseline_accuracy", "accuracy", "source_accuracy"))
        distances = (f"{cell[f'proxy_a_distance_{when}']['mean']:.2f}" for when in ("before", "after"))
        row(title, *cell["params"].values(), *accuracies, *distances, bench.seconds(cell))


def dann(bench: Bench) -> None:
    amazon, webcam = (bench.dataset(f"office-surf-{name}.npz")["id"] for name in ("amazon", "webcam"))
    for title, pair in (digit_pairs(bench) | {"Amazon to webcam": {"dataset": amazon, "target": webcam}}).items():
        report_adaptation(bench, title, example("dann") | pair)


def dann_ablation(bench: Bench) -> None:
    for title, pair in digit_pairs(bench).items():
        report_adaptation(bench, title, example("dann-ablation") | pair)


def dann_paper(bench: Bench) -> None:
    title, pair = next(iter(digit_pairs(bench).items()))
    report_adaptation(bench, title, {"method": "dann", "recipe": "paper"} | pair)


STUDIES: dict[str, Callable[[Bench], None]] = {
    study.__name__: study
    for family in (
        (m2, m2_paper, m2_grid, m2_grid_fashion, m2_binary_test, m2_grid_paper),
        (propagation, photos, tables, policies, budgets, methods),
        (dann, dann_ablation, dann_paper),
    )
    for study in family
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("studies", nargs="+", choices=STUDIES)
    arguments = parser.parse_args()
    for name in arguments.studies:
        STUDIES[name](Bench(arguments.data))
