import pytest

from core.errors import BadSpec
from core.methods.registry import parse_spec
from core.plan import plan
from core.specs.dataset import ImageShape, LabelCounts, Schema, Summary


def images(side, channels, **label_counts):
    layout = Schema(kind="images", rows=5000, image=ImageShape(height=side, width=side, channels=channels))
    return Summary(
        layout=layout, label_counts=LabelCounts(**{"classes": {"a": 2500, "b": 2500}} | label_counts), label_version=3
    )


def table(*columns):
    layout = Schema(kind="table", rows=100, columns=dict.fromkeys(columns, "number"))
    return Summary(layout=layout, label_counts=LabelCounts(classes={"a": 50, "b": 50}))


DATASETS = {
    "grey": images(16, 1),
    "colour": images(28, 3, classes={"A": 100}, test_rows=100),
    "unlabelled": images(28, 1, classes={}),
    "photos": images(None, 3, classes={}),
    "alien": images(28, 1, classes={"a": 5, "z": 5}),
    "table": table("height", "weight"),
    "reordered": table("Weight", "height"),
    "other": table("height", "mass"),
}


def planned(dataset, target, **fields):
    spec = parse_spec({"method": "dann", "dataset": dataset, "target": target} | fields)
    return plan(spec, lambda name, version: DATASETS[name])


def test_the_split_follows_the_target_and_the_budget_the_source():
    spec = planned("grey", "colour", labels={"budget": 4500}).cells[0].spec
    assert (spec.split.policy, spec.target_label_version, spec.clusters.features) == ("given", 3, "hog")
    assert planned("grey", "unlabelled").cells[0].spec.split.policy == "none"


@pytest.mark.parametrize(
    ("pair", "features"),
    [(("grey", "colour"), "pixels"), (("grey", "photos"), "dinov2"), (("table", "reordered"), "columns")],
)
def test_the_features_suit_both_domains_and_the_stored_spec_gives_the_same_run(pair, features):
    first = planned(*pair)
    assert first.spec["features"] == features
    assert None not in [value for name, value in first.spec.items() if name not in ("name", "grid")]
    assert planned(**first.spec).cells == first.cells


@pytest.mark.parametrize(
    ("pair", "fields", "message"),
    [
        (("grey", "table"), {}, "target: it is a table, and the source holds images"),
        (("table", "other"), {}, "only the source has 'weight', and only the target has 'mass'"),
        (("grey", "alien"), {}, "labels that the source lacks: 'z'"),
        (("grey", "grey"), {}, "target: it is the source itself"),
        (("unlabelled", "grey"), {}, "dataset: it has no labels"),
        (("grey", "unlabelled"), {"split": {"policy": "holdout"}}, "split: .* no labels to test on"),
        (("grey", "colour"), {"labels": {"budget": 4501}}, "labels.budget: .* 4500"),
        (("table", "reordered"), {"invert": True}, "invert: applies to the features 'pixels'"),
    ],
)
def test_a_mismatch_is_named(pair, fields, message):
    with pytest.raises(BadSpec, match=message):
        planned(*pair, **fields)
