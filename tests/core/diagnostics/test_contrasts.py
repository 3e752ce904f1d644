from datetime import date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.data.inputs import Column, Table
from core.diagnostics.contrasts import contrasts
from core.validation.clusters import Clusters

ROWS = 100
# One class in two clusters, of 20 and 60 rows, and a class that is one cluster.
OF_ROW = np.repeat([0, 1, 2], [20, 60, 20])
CLUSTERS = Clusters(OF_ROW, np.zeros((ROWS, 1)), np.repeat([0, 1], [80, 20]))
DAY = (date(2024, 1, 31) - date(1970, 1, 1)).days


def shown(column, cells, clusters=CLUSTERS):
    noise = np.arange(len(cells)) % 5
    table = Table((Column(name="noise", kind="number"), column), np.c_[noise, cells].astype(float))
    return {id: [(c.column, c.cluster, c.others) for c in found] for id, found in contrasts(table, clusters).items()}


@pytest.mark.parametrize(
    ("kind", "values", "own", "others"),
    [
        ("number", [1250.5, 3, 9e9], "1250.5", "3"),
        ("date", [DAY, DAY + 1.5, 0], "2024-01-31", "2024-02-01T12:00"),
        ("category", [1, 0, 1], "100% <red>", "0% <red>"),
        ("category", [np.nan, 0, 0], "100% blank", "0% blank"),
        ("number", [np.nan, 7, np.nan], "100% blank", "0% blank"),
    ],
)
def test_a_cluster_is_held_against_its_own_class_in_the_users_terms(kind, values, own, others):
    found = shown(Column(name="Größe", kind=kind, categories=["blue", "<red>"]), np.array(values)[OF_ROW])
    assert found[0] == [("Größe", own, others)]
    assert set(found) == {0, 1}


def test_a_column_that_no_model_sees_is_never_shown():
    assert shown(Column(name="id", kind="number", set_aside="id"), np.arange(ROWS)) == {0: [], 1: []}


def test_equal_medians_give_way_to_means():
    assert shown(Column(name="fees", kind="number"), 10 * (np.arange(ROWS) < 8))[0] == [("fees", "mean 4", "mean 0")]


def test_a_tiny_cluster_of_a_large_class_is_not_lost_in_the_sample():
    of_row = (np.arange(9000) == 4001).astype(int)
    clusters = Clusters(of_row, np.zeros((9000, 1)), np.zeros(9000, int))
    assert ("spike", "5", "0") in shown(Column(name="spike", kind="number"), 5 * of_row, clusters)[1]


@settings(max_examples=30, derandomize=True)
@given(seed=st.integers(0, 999), scale=st.sampled_from([1e-9, 1, 1e12]), blanks=st.floats(0, 0.2))
def test_the_planted_column_leads_whatever_the_units_of_the_others(seed, scale, blanks):
    random = np.random.default_rng(seed)
    values = scale * random.standard_cauchy((ROWS, 6))
    values[:, 4] = random.random(ROWS) + (OF_ROW == 0)
    values[random.random(values.shape) < blanks] = np.nan
    found = contrasts(Table(tuple(Column(name=f"x{i}", kind="number") for i in range(6)), values), CLUSTERS)
    assert [found[id][0].column for id in (0, 1)] == ["x4", "x4"]
