"""Loading the built-in datasets, from scikit-learn or from a torchvision root."""

from pathlib import Path

import numpy as np
from sklearn import datasets as bundled

from core.data.dataset import Dataset
from core.data.inputs import Column, Table
from core.data.labels import Labels
from core.errors import Unavailable

_TORCHVISION = {"mnist": "MNIST", "fashion-mnist": "FashionMNIST", "usps": "USPS", "cifar10": "CIFAR10"}
_NUMBERED = ("mnist", "usps")


def load_builtin(name: str, root: Path) -> Dataset:
    """`root` is where torchvision looks for a dataset, and downloads it to when it is missing."""
    if name in _TORCHVISION:
        return _from_torchvision(name, root)
    bunch = getattr(bundled, f"load_{name}")()
    if name == "digits":
        return Dataset.from_arrays((bunch.images * (255 / 16)).round().astype(np.uint8), bunch.target)
    table = Table(tuple(Column(name=column, kind="number") for column in bunch.feature_names), bunch.data)
    return Dataset.of(table, Labels.of(bunch.target_names.tolist(), bunch.target))


def _from_torchvision(name: str, root: Path) -> Dataset:
    from torchvision import datasets  # Slow to import, and needed once per dataset.

    try:
        parts = [getattr(datasets, _TORCHVISION[name])(root, train=train, download=True) for train in (True, False)]
    except (OSError, RuntimeError) as error:
        raise Unavailable(
            f"'{name}' is not in {root} and could not be downloaded there. Put torchvision's files in that "
            f"writable folder, or point FEWLABEL_DATASETS at one that has them. ({error})"
        ) from error
    return Dataset.from_arrays(
        np.concatenate([np.asarray(part.data) for part in parts]),
        np.concatenate([np.asarray(part.targets) for part in parts]),
        names=None if name in _NUMBERED else parts[0].classes,
        in_test=np.repeat([False, True], [len(part) for part in parts]),
    )
