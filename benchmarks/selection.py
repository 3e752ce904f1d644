"""The label policies: how well learners do from their rows, and the claims for VCNN.

    python benchmarks/selection.py DATA tables|images|claims

DATA holds `uci/*.csv` (label last), `cifar10-7k.npz` and a torchvision root, `torchvision/`.
Accuracy is measured on rows held out of the training part, so it can be used to choose defaults.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import wilcoxon

from core.arrays import Array, Floats, Ints
from core.context import Context
from core.data.builtin import load_builtin
from core.data.dataset import Dataset
from core.data.folder import Folder
from core.data.labels import UNLABELLED
from core.features.cache import CachedDataset
from core.features.encoder import Encoder, features_of
from core.methods import TrainingSet
from core.methods.registry import METHODS, parse_spec
from core.seeds import stream
from core.selection.network import CentroidNetwork, centroid, vcnn
from core.selection.policies import POLICIES, Pool, choose
from core.specs.features import resolve_features

UCI = ("iris", "wine", "vehicle", "sonar", "ionosphere")
IMAGE_BUDGETS = {"mnist": 100, "fashion-mnist": 100, "cifar10-7k": 40}
LEARNERS = ("supervised", "propagation", "tsvm", "sssvad")
HELD_OUT = 0.2


@dataclass(frozen=True)
class Data:
    """The training part of a dataset."""

    dataset: CachedDataset

    @property
    def rows(self) -> Ints:
        return np.flatnonzero(~self.dataset.in_test)

    def features(self) -> Array:
        name = resolve_features("auto", self.dataset.inputs.layout, "features")
        return features_of(name, self.dataset, self.rows, Context())


def load(root: Path, cache: Path | None, name: str) -> Data:
    if name in UCI:
        cells = np.loadtxt(root / "uci" / f"{name}.csv", str, delimiter=",", skiprows=1)
        dataset = Dataset.from_arrays(cells[:, :-1], np.unique(cells[:, -1], return_inverse=True)[1])
    elif (root / f"{name}.npz").exists():
        with np.load(root / f"{name}.npz") as parts:
            x, y = (np.concatenate([parts[f"{each}_train"], parts[f"{each}_test"]]) for each in "xy")
            dataset = Dataset.from_arrays(x, y, in_test=np.arange(len(x)) >= len(parts["y_train"]))
    else:
        dataset = load_builtin(name, root / "torchvision")
    return Data(CachedDataset.over(dataset, Folder(cache / name) if cache else None))


def pick(policy: str, x: Array, budget: int, centres: int | None = None, seed: int = 0) -> Ints:
    return choose(policy, Pool(lambda: x, np.arange(len(x)), np.arange(0)), budget, centres, Context(seed))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def accuracies(
    data: Data, policy: str, budget: float, per_class: bool, learners: Sequence[str], seed: int
) -> Iterator[float]:
    """Each learner's, in percent. A `budget` under 1 is a share; `per_class` fits a centre per class."""
    labels, context = data.dataset.labels, Context(seed)
    held, pool = np.split(stream(seed, "held out").permutation(data.rows), [round(HELD_OUT * len(data.rows))])
    features = resolve_features("auto", data.dataset.inputs.layout, "features")
    encoder = Encoder.fit(features, data.dataset, pool)
    x, x_held = (encoder.encode(data.dataset, rows, context) for rows in (pool, held))

    count = round(budget * len(pool)) if budget < 1 else int(budget)
    chosen = pick(policy, x, count, len(labels.classes) if per_class else None, seed)
    y = np.full(len(pool), UNLABELLED)
    classes, y[chosen] = np.unique(labels.y[pool[chosen]], return_inverse=True)
    train_set = TrainingSet(x, y, (y != UNLABELLED) & (policy == "random"), features)
    for learner in learners:
        answers = np.zeros(len(held), int)
        if len(classes) > 1:
            spec = parse_spec({"dataset": "data", "method": learner}).resolved(data.dataset.summary())
            method = METHODS[learner]
            weights = method.train(train_set, spec, context)
            answers = method.predict(weights, spec, x_held, context.device).argmax(1)
        yield 100 * float(np.mean(classes[answers] == labels.y[held]))


def compare(title: str, sets: Sequence[Data], budget: float, learners: Sequence[str], seeds: int) -> None:
    """Means over the sets and seeds, with the standard error over seeds."""

    def row(policy: str, per_class: bool) -> list[str]:
        scores = [
            [list(accuracies(data, policy, budget, per_class, learners, seed)) for data in sets]
            for seed in range(seeds)
        ]
        by_seed = np.mean(scores, axis=1).T
        cells = [f"{each.mean():.1f} ± {each.std(ddof=1) / seeds**0.5:.1f}" for each in by_seed]
        return [f"`{policy}`" + per_class * ", a centre per class", *cells]

    ways = [*((policy, False) for policy in POLICIES), ("vcnn", True)]
    print_table([title, *(f"`{learner}`" for learner in learners)], (row(*way) for way in ways))


def claims(name: str, data: Data, count: int, seeds: int) -> list[object]:
    """Both networks on the standardised columns. A seed sets the order of the rows and the random steps."""
    x = data.features()

    def fits(network: Callable[[Floats, int, Context], CentroidNetwork]) -> Floats:
        fitted = (network(stream(seed, "order").permutation(x), count, Context(seed)) for seed in range(seeds))
        return np.array([(fit.loser_updates, fit.error) for fit in fitted]).T

    (plain_updates, plain_errors), (updates, errors) = fits(centroid), fits(vcnn)
    chance = wilcoxon(plain_updates, updates).pvalue if (plain_updates != updates).any() else 1
    return [
        name,
        count,
        f"{plain_updates.mean():.0f} → {updates.mean():.0f}",
        f"{chance:.2g}",
        f"{plain_errors.mean():.3f} → {errors.mean():.3f}",
        f"{plain_errors.std():.4f} → {errors.std():.4f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["tables", "images", "claims"])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=LEARNERS)
    parser.add_argument("--images", nargs="+", choices=IMAGE_BUDGETS, default=list(IMAGE_BUDGETS))
    parser.add_argument("--cache", type=Path, help="a folder to keep image features in")
    options = parser.parse_args()
    named = partial(load, options.data, options.cache)

    if options.part == "tables":
        for share in 0.1, 0.2:
            compare(f"UCI, {share:.0%}", list(map(named, UCI)), share, options.learners, options.seeds)
    elif options.part == "images":
        for name in options.images:
            budget = IMAGE_BUDGETS[name]
            compare(f"{name}, {budget} labels", [named(name)], budget, options.learners, options.seeds)
    else:
        print_table(
            ["Set", "Centres", "Loser updates", "p (Wilcoxon)", "Error", "Its standard deviation"],
            (
                claims(name, data, count, options.seeds)
                for name, data in zip(UCI, map(named, UCI), strict=True)
                for count in (len(data.dataset.labels.classes), round(0.2 * len(data.rows)))
            ),
        )


if __name__ == "__main__":
    main()
