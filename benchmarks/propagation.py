"""Time and accuracy of `propagation` beside scikit-learn's LabelSpreading, on the same features and labels.

python benchmarks/propagation.py TORCHVISION_ROOT [--dataset mnist] [--labels 100] [--seeds 3]
"""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.semi_supervised import LabelSpreading

from core.arrays import Floats, Ints
from core.context import Context
from core.data.builtin import load_builtin
from core.data.labels import UNLABELLED
from core.features.encoder import Source, features_of
from core.features.projection import Projection
from core.methods import Problem, propagation
from core.seeds import stream
from core.specs.methods.propagation import PropagationSpec

Classifier = Callable[[Floats], Ints]
Fit = Callable[[Problem], Classifier]


def ours(problem: Problem) -> Classifier:
    spec, context = PropagationSpec(dataset="benchmark"), Context()
    weights = propagation.train(problem, spec, context)
    return lambda x: propagation.predict(weights, spec, x, context.device).argmax(1)


def label_spreading(**settings: float) -> Fit:
    return lambda problem: LabelSpreading(kernel="knn", n_jobs=-1, **settings).fit(problem.x, problem.y).predict


CONTENDERS: dict[str, Fit] = {
    "propagation": ours,
    "LabelSpreading, defaults": label_spreading(),
    "LabelSpreading, 10 neighbours, alpha 0.99": label_spreading(n_neighbors=10, alpha=0.99, max_iter=100),
}


def measure(fit: Fit, problem: Problem, x: Floats, y: Ints) -> tuple[float, float, float]:
    """Seconds to fit, seconds to predict `x`, and accuracy."""
    start = time.perf_counter()
    classify = fit(problem)
    fitted = time.perf_counter()
    accuracy = float(np.mean(classify(x) == y))
    return fitted - start, time.perf_counter() - fitted, accuracy


def with_random_labels(x: Floats, y: Ints, count: int, seed: int) -> Problem:
    shown = stream(seed, "benchmark").permutation(len(y)) < count
    return Problem(x, np.where(shown, y, UNLABELLED), shown, "hog")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("root", type=Path, help="a torchvision root")
    parser.add_argument("--dataset", choices=["mnist", "fashion-mnist", "usps"], default="mnist")
    parser.add_argument("--labels", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    # LabelSpreading warns of its iteration limit, and divides by zero on rows that no label reached.
    warnings.filterwarnings("ignore", module="sklearn")

    data = load_builtin(arguments.dataset, arguments.root)
    hog = features_of("hog", Source(data.inputs), np.arange(len(data)), Context())
    y, test = data.labels.y, data.in_test

    print("| Features | Method | Fit, s | Predict, s | Test accuracy |\n|---|---|---|---|---|")
    for features, x in {"HOG": hog, "HOG, PCA to 50": Projection.fit(hog[~test], 50)(hog)}.items():
        pool = x[~test]
        problems = [with_random_labels(pool, y[~test], arguments.labels, seed) for seed in range(arguments.seeds)]
        for name, fit in CONTENDERS.items():
            runs = [measure(fit, problem, x[test], y[test]) for problem in problems]
            fitting, predicting, accuracy = np.mean(runs, axis=0)
            print(f"| {features} | {name} | {fitting:.2f} | {predicting:.2f} | {accuracy:.2%} |", flush=True)


if __name__ == "__main__":
    main()
