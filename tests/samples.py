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
from core.data.predictions import ROLES
from core.methods.registry import METHODS, parse_spec
from core.monitor import Monitor, Stopped
from core.plan import RunKey

# Every method, and every model of one, as briefly as it can run.
LEARNERS = {name: {"method": name} for name in METHODS} | {
    "m2": {"method": "m2", "epochs": 30},
    "dann": {"method": "dann", "target": "twin", "epochs": 30},
    "fixmatch": {"method": "fixmatch", "epochs": 30},
    "mlp": {"method": "supervised", "model": "mlp", "epochs": 30},
}


def blobs(sizes=(40, 40, 40), seed=0, names=("ant", "bee", "cat"), **parts):
    """Well separated classes in 6 dimensions, shuffled."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    x = random.normal(size=(len(y), 6)) + 6 * np.tile(np.eye(3), 2)[y]
    return replace(Dataset.from_arrays(x, y, names), **parts)


def unlabelled(inputs):
    from core.features.cache import CachedDataset

    return CachedDataset.of(inputs, Labels.of([], np.full(len(inputs), -1)))


def relabelled(dataset, y, chosen=None):
    return replace(dataset, labels=Labels.of(dataset.labels.classes, y, chosen))


def digits(rows=400, test_rows=0):
    bunch = load_digits()
    images = (bunch.images[:rows] * 15).astype(np.uint8)
    return Dataset.from_arrays(images, bunch.target[:rows], in_test=np.arange(rows) >= rows - test_rows)


def run(dataset, seed=0, fold=None, cache=None, monitor=None, **fields):
    if fields.get("target") == "twin":
        # To adapt is then to learn as other methods do: the source holds out the very rows that the target tests.
        split = {name: fields[name] for name in fields.keys() & {"split", "clusters"}}
        tested = run(dataset, seed, fold, method="supervised", **split).predictions.roles == ROLES.index("test")
        return adapt(replace(dataset, in_test=tested), dataset, seed, monitor, **fields)
    spec = parse_spec({"dataset": "sample"} | fields).resolved(dataset.summary())
    return _execute(spec, RunKey(seed, fold), dataset, None, cache, monitor)


def adapt(source, target, /, seed=0, monitor=None, **fields):
    spec = parse_spec({"dataset": "source", "method": "dann", "target": "target"} | fields)
    spec = spec.resolved_among(lambda name, version: (source if name == "source" else target).summary())
    return _execute(spec, RunKey(seed), source, target, None, monitor)


def _execute(spec, slot, dataset, target, cache, monitor):
    from core.experiment import run_experiment
    from core.features.cache import CachedDataset

    context = Context(slot.seed, monitor=monitor) if monitor else Context(slot.seed)
    origin, target = CachedDataset.over(dataset, cache), target and CachedDataset.over(target)
    return run_experiment(spec, slot, origin, target, context)


class Attempt(Monitor):
    """Starts from `checkpoint`, and is told to stop after `steps` steps of training."""

    def __init__(self, checkpoint=None, steps=None):
        super().__init__()
        self.checkpoint, self.steps, self.stage, self.fractions = checkpoint, steps, "train", []

    def enter(self, stage):
        self.stage = stage

    def save_checkpoint(self, state):
        self.checkpoint = state

    def load_checkpoint(self):
        return self.checkpoint

    def progress(self, fraction):
        if self.stage == "train":
            self.fractions.append(fraction)
            if len(self.fractions) == self.steps:
                raise Stopped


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
