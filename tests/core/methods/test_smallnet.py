from collections import Counter

import numpy as np
import pytest

from core.context import Context
from core.data.dataset import Dataset
from core.data.inputs import Pixels
from core.errors import BadSpec
from core.methods.registry import parse_spec
from core.methods.supervised.smallnet import SmallNet
from core.model import Model
from tests.samples import accuracy, blobs, digits, run, unlabelled

SMALLNET = {"method": "supervised", "model": "smallnet"}


def test_it_has_the_papers_layers():
    network = SmallNet((28, 28, 1), 10, parse_spec({"dataset": "any"} | SMALLNET))
    layers = Counter(type(layer).__name__ for layer in network.modules())
    assert (layers["Conv2d"], layers["MaxPool2d"], layers["Linear"]) == (5, 2, 2)


def test_it_learns_digits_and_its_file_scores_a_row_alone_as_in_company():
    dataset = digits(600, 100)
    outcome = run(dataset, epochs=12, batch_size=32, **SMALLNET)
    assert accuracy(outcome) >= 0.85
    alone = Model.from_bytes(outcome.model_file).predict(unlabelled(Pixels(dataset.inputs.array[5:8])), Context(seed=9))
    assert alone == pytest.approx(outcome.predictions.scores[5:8], abs=1e-4)


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 7, 3), (70, 40, 3)])
def test_it_takes_the_pixels_of_any_image_and_depends_on_the_seed_alone(shape):
    images = np.random.default_rng(0).integers(256, size=(8, *shape), dtype=np.uint8)
    dataset = Dataset.from_arrays(images, np.arange(8) % 2)
    fields = SMALLNET | {"epochs": 2, "split": {"policy": "none"}, "clusters": {"features": "pixels"}}
    first, again, other = (run(dataset, seed, **fields).predictions.scores.tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_it_refuses_what_is_not_pixels_with_a_cure():
    with pytest.raises(BadSpec, match="model: 'smallnet' needs images"):
        run(blobs(), **SMALLNET)
    with pytest.raises(BadSpec, match="features: model 'smallnet' takes 'pixels'"):
        run(digits(), features="hog", **SMALLNET)
