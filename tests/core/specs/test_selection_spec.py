import pytest

from core.errors import BadSpec
from core.specs.dataset import LabelCounts, Schema, Summary
from core.specs.labels import DEFAULT_POLICY
from core.specs.selection import SelectionSpec


def resolved(rows=30, **fields):
    data = Summary(
        layout=Schema(kind="table", rows=rows, columns={"x": "number"}),
        label_counts=LabelCounts(classes={"a": 10}),
        label_version=3,
    )
    return SelectionSpec(**{"dataset": "d", "budget": 20} | fields).resolved(data)


@pytest.mark.parametrize(
    ("fields", "policy"),
    [({}, DEFAULT_POLICY), ({"run": "r"}, "uncertain"), ({"run": "r", "rare_class": "a"}, "rare")],
)
def test_the_default_policy_follows_from_the_other_fields(fields, policy):
    spec = resolved(**fields)
    assert (spec.policy, spec.features, spec.label_version, spec.audit_share) == (policy, "columns", 3, 0.2)
    assert resolved(**spec.model_dump()) == spec


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"budget": 21}, "budget"),
        ({"rows": 10}, "dataset"),
        ({"features": "hog"}, "features"),
        ({"policy": "herding", "centres": 3}, "centres"),
        ({"policy": "uncertain"}, "run"),
        ({"rare_class": "a"}, "run"),
        ({"policy": "vcnn", "run": "r"}, "run"),
        ({"policy": "rare", "run": "r"}, "rare_class"),
        ({"policy": "uncertain", "run": "r", "rare_class": "a"}, "rare_class"),
    ],
)
def test_a_selection_that_cannot_work_names_the_field_to_change(fields, field):
    with pytest.raises(BadSpec) as refusal:
        resolved(**fields)
    assert refusal.value.field == field
