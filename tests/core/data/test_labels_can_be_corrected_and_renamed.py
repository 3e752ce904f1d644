import numpy as np
import pytest

from core.data.labels import Labels, class_names, match_classes
from core.data.limits import MAX_CLASSES
from core.errors import BadData

LABELS = Labels.of(["cat", "dog"], np.array([0, 1, 1, -1, -1]), np.array([True, False, False, False, False]))
NONE_PICKED = np.zeros(5, bool)


def test_spellings_of_one_class_take_the_commonest():
    assert class_names({"Cat": 3, "cat": 2, " cat ": 2, "007": 1, "7": 1}) == {
        "Cat": "cat",
        "cat": "cat",
        " cat ": "cat",
        "007": "007",
        "7": "7",
    }


@pytest.mark.parametrize(
    "pair", [("1", "1.0"), ("-1", "-1.00"), ("+1", "1"), ("red;blue", "Blue; red"), (">50K", ">50K."), ("AA", "Aa")]
)
def test_two_spellings_are_one_class_unless_labels_are_exact(pair):
    counts = dict(zip(pair, (2, 1), strict=True))
    assert set(class_names(counts).values()) == {pair[0]}
    assert set(class_names(counts, exact=True).values()) == set(pair)
    assert match_classes(pair[:1], ["other", pair[1]]) == [1]
    assert match_classes(pair[:1], ["other", pair[1]], exact=True) == [None]


def test_names_that_only_look_alike_stay_apart():
    names = ["1.5", "15", "1.50", "1", "-1", "10", "01", "1,2", "2,1", "0;1", "1;0", "no;yes;no", "yes;no;no"]
    names += ["+", "-", "A+", "A-", "A", "-.", ".", "..", "C", "C#"]
    assert class_names(dict.fromkeys(names, 1)) == {name: name for name in names}


def test_a_side_that_tells_two_spellings_apart_is_matched_by_spelling():
    assert match_classes(["Aa", "aa"], ["AA", "Aa"]) == [1, None]
    assert match_classes(["Aa", "AA"], ["AA"]) == [None, 0]


@pytest.mark.parametrize(
    ("changes", "rename", "expected"),
    [
        ({3: " DOG", 4: "fox", 0: None}, {}, [None, "dog", "dog", "dog", "fox"]),
        ({}, {"cat": "Dog"}, ["dog", "dog", "dog", None, None]),
        ({3: "cat"}, {"cat": "Cat"}, ["Cat", "dog", "dog", "Cat", None]),
        ({}, {"cat": "dog", "dog": "cat"}, ["dog", "cat", "cat", None, None]),
        ({3: "cat"}, {"cat": "lynx"}, ["lynx", "dog", "dog", "cat", None]),
    ],
)
def test_renames_apply_first_and_changes_merge(changes, rename, expected):
    updated = LABELS.updated(changes, rename, NONE_PICKED)
    assert updated.names(np.arange(5)) == expected
    assert set(updated.classes) == set(expected) - {None}


def test_a_whole_number_with_a_point_joins_its_class_unless_it_is_a_class_itself():
    labels = Labels.of(["1", "2", "2.0"], np.array([0, 1, 2, -1, -1]))
    updated = labels.updated({2: "2.0", 3: "1.0", 4: "3.0"}, {}, NONE_PICKED)
    assert updated.names(np.arange(5)) == ["1", "2", "2.0", "1", "3.0"]


def test_only_a_new_label_on_a_picked_row_becomes_chosen():
    picked = np.array([False, True, True, True, False])
    updated = LABELS.updated({0: "dog", 1: "cat", 3: "cat", 4: "cat"}, {}, picked)
    assert updated.chosen.tolist() == [True, False, False, True, False]
    assert not updated.updated({0: None, 3: None}, {}, picked).chosen.any()


@pytest.mark.parametrize(("rename", "cause"), [({"cow": "dog"}, "no class 'cow'"), ({"cat": " "}, "is blank")])
def test_an_impossible_rename_is_refused(rename, cause):
    with pytest.raises(BadData, match=cause):
        LABELS.updated({}, rename, NONE_PICKED)


def test_too_many_classes_are_refused():
    rows = MAX_CLASSES + 1
    with pytest.raises(BadData, match="limit"):
        Labels.of([], np.full(rows, -1)).updated({row: str(row) for row in range(rows)}, {}, np.zeros(rows, bool))
