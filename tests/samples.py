"""Small datasets for the tests, from what scikit-learn ships."""

import io
import zipfile
from dataclasses import replace

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits, load_wine

from core.context import Context
from core.data.dataset import Dataset
from core.data.labels import Labels
from core.specs.methods import METHODS, parse_spec
from core.specs.plan import Slot

# Every method, and every model of one, as briefly as it can run.
LEARNERS = {name: {"method": name} for name in METHODS} | {
    "m2": {"method": "m2", "epochs": 30},
    "mlp": {"method": "supervised", "model": "mlp", "epochs": 30},
}


def blobs(sizes=(40, 40, 40), seed=0, names=("ant", "bee", "cat"), **parts):
    """Well separated classes in 6 dimensions, shuffled."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    x = random.normal(size=(len(y), 6)) + 6 * np.tile(np.eye(3), 2)[y]
    return replace(Dataset.from_arrays(x, y, names), **parts)


def relabelled(dataset, y, chosen=None):
    return replace(dataset, labels=Labels.of(dataset.labels.classes, y, chosen))


def digits(rows=400, test_rows=0):
    bunch = load_digits()
    images = (bunch.images[:rows] * 15).astype(np.uint8)
    return Dataset.from_arrays(images, bunch.target[:rows], in_test=np.arange(rows) >= rows - test_rows)


def run(dataset, seed=0, fold=None, cache=None, monitor=None, **fields):
    from core.experiment import run_experiment
    from core.features.encoder import Source

    spec = parse_spec({"dataset": "sample"} | fields).resolved(dataset.summary())
    context = Context(seed, monitor=monitor) if monitor else Context(seed)
    return run_experiment(spec, Slot(seed, fold), dataset, Source(dataset.inputs, cache), context)


def accuracy(outcome):
    classes = outcome.report.evaluation.classes
    return sum(each.correct for each in classes) / sum(each.test_size for each in classes)


WINES = ("Barolo", "007", "=NA()")


def wine_sheet(keep=lambda row: True):
    """A CSV with ids, and each id's true label."""
    bunch = load_wine()
    truth = {f"w{row:03}": WINES[label] for row, label in enumerate(bunch.target)}
    lines = [",".join(["id", *bunch.feature_names, "label"])]
    for row, (id, label) in enumerate(truth.items()):
        lines.append(",".join([id, *map(str, bunch.data[row]), label if keep(row) else ""]))
    return "\n".join(lines).encode(), truth


def digit_zip(rows=120):
    """Three digits as PNG files: half in a folder per class, half loose."""
    bunch, file = load_digits(n_class=3), io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for row in range(rows):
            folder = f"{('zero', 'one', 'two')[bunch.target[row]]}/" if row % 2 else ""
            with archive.open(f"{folder}{row}.png", "w") as member:
                Image.fromarray((bunch.images[row] * 15).astype(np.uint8)).save(member, "PNG")
    return file.getvalue()
