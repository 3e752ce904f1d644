import pytest

from core.errors import BadSpec
from core.methods.registry import parse_spec
from core.plan import RunKey, plan
from core.specs.builtin import BUILTINS
from core.specs.dataset import LabelCounts


def planned(label_counts=None, **fields):
    def summary(id, version):
        return BUILTINS[id].summary.model_copy(update={"label_counts": label_counts} if label_counts else {})

    return plan(parse_spec(fields), summary)


@pytest.mark.parametrize(
    ("fields", "policy", "runs"),
    [
        ({"dataset": "mnist"}, "given", 1),
        ({"dataset": "digits"}, "coverage", 1),
        ({"dataset": "iris"}, "coverage_kfold", 6),
        ({"dataset": "iris", "labels": {"budget": 20}}, "coverage_kfold", 5),
        ({"dataset": "iris", "split": {"policy": "coverage_kfold"}}, "coverage_kfold", 5),
        ({"dataset": "mnist", "split": {"test_size": 0.1}}, "coverage", 1),
        ({"dataset": "iris", "label_counts": LabelCounts(classes={"a": 5, "b": 5}, chosen=10)}, "none", 1),
    ],
)
def test_the_automatic_split_follows_the_dataset(fields, policy, runs):
    job = planned(**fields)
    assert (job.spec["split"]["policy"], job.runs) == (policy, runs)


def test_a_job_has_a_run_per_cell_seed_and_fold_and_one_refit_per_cell():
    job = planned(dataset="iris", seeds=[4, 5], split={"folds": 2}, grid={"method": ["supervised", "m2"]})
    assert [cell.params for cell in job.cells] == [{"method": "supervised"}, {"method": "m2"}]
    assert job.cells[0].run_keys([4, 5]) == [
        RunKey(4, 0),
        RunKey(4, 1),
        RunKey(5, 0),
        RunKey(5, 1),
        RunKey(4, None, "refit"),
    ]
    assert job.runs == 10


def test_each_cell_gets_the_defaults_of_its_own_values():
    job = planned(dataset="mnist", method="m2", grid={"recipe": ["tuned", "paper"]})
    assert job.cells[1].spec.batch_size == 64 != job.cells[0].spec.batch_size
    assert "batch_size" not in job.spec


@pytest.mark.parametrize(
    "fields",
    [
        {"dataset": "iris"},
        {"dataset": "mnist", "method": "m2", "grid": {"divergence": ["kl", "hellinger"], "recipe": ["tuned", "paper"]}},
        {"dataset": "mnist", "labels": {"policy": "random"}, "grid": {"labels.budget": [50, 100]}},
        {"dataset": "iris", "grid": {"dataset": ["iris", "digits"]}},
        {"dataset": "iris", "grid": {"labels": [{}, {"budget": 20}]}},
        {"dataset": "iris", "grid": [{"method": ["m2"], "prior": ["cauchy"]}, {"method": ["supervised"]}]},
        {"dataset": "iris", "grid": {"method": ["m2"]}},
    ],
)
def test_a_stored_spec_gives_the_same_cells_when_submitted_again(fields):
    first = planned(**fields)
    assert planned(**first.spec).cells == first.cells


@pytest.mark.parametrize(
    ("fields", "field", "mentions"),
    [
        ({"labels": {"policy": "stratified", "budget": 2}}, "labels.budget", "from 3 to 120"),
        ({"labels": {"policy": "random", "budget": 121}}, "labels.budget", "from 2 to 120"),
        ({"labels": {"policy": "random", "fraction": 0.001}}, "labels.fraction", "from 2 to 120"),
        ({"labels": {"policy": "random"}}, "labels.budget", "budget or fraction"),
        ({"labels": {"policy": "all", "budget": 10}}, "labels.budget", "every label"),
        ({"split": {"policy": "given"}}, "split.policy", "own test part"),
        ({"split": {"policy": "kfold", "test_size": 0.2}}, "split.test_size", "'holdout'"),
        ({"split": {"policy": "bootstrap"}, "labels": {"budget": 120}}, "labels.budget", "from 2 to 83"),
        ({"split": {"test_size": 1e-9}}, "split.test_size", "at least 1/150"),
        ({"split": {"exclude_train": [1], "exclude_test": [1]}}, "split.exclude_test", "one side"),
        ({"split": {"exclude_train": [15]}}, "split.exclude_train", "from 0 to 14"),
        ({"split": {"exclude_train": 500}}, "split.exclude_train", "at most 15"),
        ({"grid": {"labels": [{"policy": "\ud800"}], "labels.policy": ["all"]}}, "grid.labels.policy", "all of"),
        ({"method": "m2", "epochs": 100_000, "batch_size": 1}, "epochs", "10,000,000 steps"),
        ({"features": "hog"}, "features", "'columns'"),
        ({"grid": {"colour": ["red"]}}, "grid.colour", "allowed: name, dataset"),
        ({"grid": {"labels.size": [1]}}, "grid.labels.size", "allowed: policy, budget"),
        ({"grid": {"dataset.id": [1]}}, "grid.dataset.id", "no fields"),
        ({"grid": {"seeds": [[1]]}}, "grid.seeds", "whole"),
        ({"method": "m2", "grid": {"prior": ["gamma"]}}, "grid.prior", "'cauchy'"),
        ({"method": "m2", "grid": {"prior": ["normal", "normal"]}}, "grid", "same experiment"),
        ({"grid": {f"key{i}": [1, 2] for i in range(60)}}, "grid", "10,000"),
        ({"seeds": list(range(2001))}, "grid", "10,000"),
        ({"label_counts": LabelCounts(classes={})}, "dataset", "no labels"),
        ({"label_counts": LabelCounts(classes={"a": 9})}, "dataset", "only the class 'a'"),
        ({"label_counts": LabelCounts(classes={"a": 9, "b": 9}, test_rows=18)}, "split", "no training labels"),
    ],
)
def test_a_spec_that_cannot_work_names_the_field_and_what_is_allowed(fields, field, mentions):
    with pytest.raises(BadSpec) as refusal:
        planned(**{"dataset": "iris"} | fields)
    assert refusal.value.field == field
    assert mentions in refusal.value.reason
