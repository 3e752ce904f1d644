import numpy as np
import pytest

from core.context import Context
from core.data.dataset import Dataset
from core.errors import BadSpec
from core.features.cache import CachedDataset
from core.selection.policies import POLICIES
from core.selection.select import Beliefs, select
from core.specs.selection import SelectionSpec


def table(rows=200, labelled=(), in_test=None, x=None):
    y = np.full(rows, -1)
    y[list(labelled)] = np.arange(len(labelled)) % 2
    x = np.random.default_rng(0).normal(size=(rows, 3)) if x is None else x
    return Dataset.from_arrays(x, y, ["a", "b"], in_test)


def selected(dataset, beliefs=None, **fields):
    spec = SelectionSpec(dataset="d", **fields).resolved(dataset.summary())
    return select(CachedDataset.over(dataset), spec, Context(), beliefs)


def believing(chance_of_b):
    return Beliefs(("a", "b"), np.c_[1 - chance_of_b, chance_of_b])


@pytest.mark.parametrize("budget", [1, 7, 30])
@pytest.mark.parametrize("policy", [*POLICIES, "uncertain", "rare"])
def test_a_selection_is_exactly_the_budget_in_distinct_unlabelled_rows(policy, budget):
    guided = {"uncertain": {"run": "r"}, "rare": {"run": "r", "rare_class": "b"}}.get(policy, {})
    beliefs = believing(np.linspace(0, 1, 40)) if guided else None
    selection = selected(table(40, range(10)), beliefs, budget=budget, policy=policy, **guided)
    assert len(selection.rows) == len(set(selection.rows) - set(range(10))) == budget
    assert selection.audit.sum() == (budget if policy == "random" else round(budget / 5))


def test_any_prefix_of_a_selection_holds_its_share_of_audit_rows():
    audit = selected(table(), budget=40, audit_share=0.25).audit
    assert np.abs(audit.cumsum() - np.arange(1, 41) / 4).max() < 1


def test_audit_rows_are_uniform_even_where_the_policy_wants_the_same_rows():
    dataset, beliefs = table(20), believing(np.linspace(0, 1, 20))
    counts = np.zeros(20)
    for seed in range(400):
        selection = selected(dataset, beliefs, budget=10, run="r", rare_class="b", audit_share=0.5, seed=seed)
        counts[selection.rows[selection.audit]] += 1
    assert np.abs(counts - 100).max() < 30


def test_a_later_round_with_the_same_seed_draws_afresh():
    first = selected(table(5000), budget=50, policy="random").rows
    second = selected(table(5000, first[:2]), budget=50, policy="random").rows
    # Reused random numbers would land on the rows that were skipped, or just beside them.
    assert (np.abs(first[:, None] - second).min(0) <= 2).sum() < 10


def test_labelled_test_rows_do_not_shape_a_selection():
    x = np.random.default_rng(0).normal(size=(200, 3))
    in_test = np.arange(200) < 50
    moved = np.where(in_test[:, None], 100 * x, x)
    first, second = (selected(table(200, range(60), in_test, each), budget=10).rows for each in (x, moved))
    assert first.tolist() == second.tolist()


@pytest.mark.parametrize("policy", ["random", "vcnn"])
def test_no_image_is_asked_for_twice_while_others_remain(policy):
    picture = np.r_[np.zeros(50, int), np.ones(50, int), 2:11]
    images = np.random.default_rng(0).integers(0, 256, (11, 8, 8), np.uint8)[picture]
    dataset = table(len(picture), [0], x=images)
    assert sorted(picture[selected(dataset, budget=10, policy=policy).rows]) == list(range(1, 11))
    assert len(set(selected(dataset, budget=30, policy=policy).rows)) == 30


def test_uncertain_items_are_doubtful_and_come_from_every_doubtful_region():
    region = np.repeat([0, 1, 2], [6, 4, 190])
    x = 10 * np.eye(3)[region] + np.random.default_rng(0).normal(size=(200, 3))
    beliefs = believing(np.array([0.5, 0.6, 0.99])[region])
    assert region[selected(table(x=x), beliefs, budget=2, run="r").rows].tolist() == [0, 1]


def test_rare_items_come_likeliest_first():
    selection = selected(table(), believing(np.linspace(0, 1, 200)), budget=2, run="r", rare_class="b")
    assert selection.rows.tolist() == [199, 198]


def test_a_rare_class_that_the_model_lacks_is_refused_with_those_it_has():
    with pytest.raises(BadSpec, match=r"no class 'c'.*'a', 'b'"):
        selected(table(), believing(np.zeros(200)), budget=5, run="r", rare_class="c")
