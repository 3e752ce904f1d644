import numpy as np

from core.application import held_out_labels
from core.context import Context
from core.data.dataset import Dataset
from core.data.inputs import Column, Table
from core.data.labels import Labels
from core.domain import Domain
from core.features.encoder import Source
from core.model import Model
from tests.samples import run


def table(values):
    inputs = Table((Column(name="size", kind="number"),), np.array(values, float)[:, None])
    return Dataset.of(inputs, Labels.of(["a", "b"], np.array(values) % 2))


def scored(old, new):
    """The rows of `new` that count, for a model that all of `old` taught."""
    outcome = run(old, method="supervised", split={"policy": "none"})
    training, applied = (Domain(each, Source(each.inputs)) for each in (old, new))
    labels = held_out_labels(
        Model.from_bytes(outcome.model_file), training, outcome.predictions.roles, applied, Context()
    )
    return np.flatnonzero(labels.labelled).tolist()


def test_images_that_taught_a_model_do_not_score_it_in_any_order():
    x, y = np.random.default_rng(0).integers(0, 256, (12, 8, 8), np.uint8), np.arange(12) % 2
    assert scored(Dataset.from_arrays(x[:10], y[:10]), Dataset.from_arrays(x[::-1].copy(), y[::-1])) == [0, 1]


def test_rows_that_taught_a_model_do_not_score_it_in_any_order():
    assert scored(table(range(10)), table([11, 3, 10, 0])) == [0, 2]


def test_where_rows_repeat_by_chance_the_id_must_match_too():
    assert scored(table([0, 1] * 5), table([0, 0, 1, 1] + [0, 1] * 4)) == [1, 2, 10, 11]
