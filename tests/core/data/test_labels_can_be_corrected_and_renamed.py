from dataclasses import replace

import numpy as np
import pytest

from core.data.dataset import FIRST_LABELS, Dataset
from core.data.folder import Folder
from core.data.inputs import Packed
from core.data.label_versions import Change, ItemIndex, write_change
from core.data.labels import Labels, class_names, match_classes
from core.data.limits import MAX_CLASSES
from core.errors import BadData

LABELS = Labels.of(["cat", "dog"], np.array([0, 1, 1, -1, -1]), np.array([True, False, False, False, False]))


class Stored:
    """A saved dataset with these labels, and the newest version of them."""

    def __init__(self, path, labels=LABELS, **fields):
        rows = len(labels.y)
        dataset = Dataset.from_arrays(np.zeros((rows, 1)), np.zeros(rows, int))
        self.dataset, self.folder = replace(dataset, labels=labels, **fields), Folder(path)
        self.dataset.save(self.folder)
        self.file, self.label_counts = FIRST_LABELS, self.dataset.summary().label_counts

    def change(self, labels, rename=(), picked=(), chosen=()):
        change = Change(labels, dict(rename), picked, dict.fromkeys(chosen, True))
        changed = write_change(ItemIndex(self.folder), self.file, self.label_counts, change)
        self.file, self.label_counts, self.notes = changed.file, changed.label_counts, changed.notes
        return Dataset.load(self.folder, self.file).labels


def test_spellings_of_one_class_take_the_commonest():
    assert class_names({"Cat": 3, "cat": 2, " cat ": 2, "007": 1, "7": 1}) == {
        "Cat": "cat",
        "cat": "cat",
        " cat ": "cat",
        "007": "007",
        "7": "7",
    }


@pytest.mark.parametrize(
    "pair",
    [
        ("1", "1.0"),
        ("-1", "-1.00"),
        ("+1", "1"),
        ("12", "1.200e+01"),
        ("1", "\uff11"),
        ("red;blue", "Blue; red"),
        (">50K", ">50K."),
        ("AA", "Aa"),
    ],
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
def test_renames_apply_first_and_changes_merge(tmp_path, changes, rename, expected):
    updated = Stored(tmp_path).change(changes, rename)
    assert updated.names(np.arange(5)) == expected
    assert set(updated.classes) == set(expected) - {None}


def test_a_post_joins_the_class_of_another_spelling_and_says_so(tmp_path):
    stored = Stored(tmp_path, Labels.of(["1", "2", "2.0"], np.array([0, 1, 2, -1, -1])))
    assert stored.change({2: "2.0", 3: "1.0", 4: "3.0"}).names(np.arange(5)) == ["1", "2", "2.0", "1", "3.0"]
    assert "merged: '1.0' as '1'." in stored.notes[0]


def test_exact_labels_stay_apart_in_posts_and_renames(tmp_path):
    stored = Stored(tmp_path, Labels.of(["AA", "Aa"], np.array([0, 1, -1]), exact=True))
    assert stored.change({2: "aa"}).classes == ("AA", "Aa", "aa")
    assert stored.change({}, {"Aa": "aA"}).names(np.arange(3)) == ["AA", "aA", "aa"]
    assert stored.label_counts.exact and not stored.notes


def test_only_a_new_label_on_a_picked_row_becomes_chosen(tmp_path):
    stored = Stored(tmp_path)
    updated = stored.change({0: "dog", 1: "cat", 3: "cat", 4: "cat"}, picked=[1, 2, 3])
    assert updated.chosen.tolist() == [True, False, False, True, False]
    assert stored.change({0: None, 3: None, 1: "cat"}, chosen=[1]).chosen.tolist() == [False, True, False, False, False]


@pytest.mark.parametrize(("rename", "cause"), [({"cow": "dog"}, "no class 'cow'"), ({"cat": " "}, "is blank")])
def test_an_impossible_rename_is_refused(tmp_path, rename, cause):
    with pytest.raises(BadData, match=cause):
        Stored(tmp_path).change({}, rename)


def test_too_many_classes_are_refused(tmp_path):
    stored = Stored(tmp_path, Labels.of([], np.full(MAX_CLASSES + 1, -1)))
    stored.change({row: str(row) for row in range(MAX_CLASSES)})
    with pytest.raises(BadData, match="limit"):
        stored.change({MAX_CLASSES: "one more"})


def test_every_version_reads_back_as_it_was_made_and_its_counts_are_right(tmp_path):
    random, rows = np.random.default_rng(0), np.arange(40)
    groups, in_test = random.integers(30, size=40), random.random(40) < 0.3
    stored = Stored(tmp_path, Labels.of("ab", random.integers(-1, 2, 40)), groups=groups, in_test=in_test)
    names, versions = stored.dataset.labels.names(rows), {}
    for _ in range(80):
        rename = (
            {random.choice(list(stored.label_counts.classes)): random.choice(list("abcd"))}
            if random.random() < 0.2
            else {}
        )
        posted = {int(row): random.choice([*"abc", None]) for row in random.choice(40, random.integers(6))}
        labels = stored.change(posted, rename, picked=range(0, 40, 3))
        versions[stored.file] = names = [posted.get(row, rename.get(name, name)) for row, name in enumerate(names)]
        assert stored.label_counts.model_dump_json() == labels.label_counts(in_test, groups).model_dump_json()
    assert {file: Dataset.load(stored.folder, file).labels.names(rows) for file in versions} == versions


def test_one_label_stores_little_and_a_version_keeps_few_layers(tmp_path):
    stored = Stored(tmp_path, Labels.of("ab", np.random.default_rng(0).integers(2, size=50_000)))
    before = sum(file.size for file in stored.folder.files())
    for row in range(100):
        stored.change({row: "c"})
    assert sum(file.size for file in stored.folder.files()) - before < 100 * 500
    assert stored.folder.path(stored.file).read_text().count("labels") <= 8


def test_ids_are_found_whether_or_not_they_are_row_numbers(tmp_path):
    # The last two have the same CRC-32.
    stored = Stored(tmp_path, ids=Packed.of(["0", "2", "caf\u00e9", "plumless", "buckeroo"]))
    asked = ["0", "1", "2", "00", "cafe\u0301", "buckeroo", "plumless", "9" * 5000]
    assert ItemIndex(stored.folder).rows(["2.0", " plumless", "1.0"]) == {"2.0": 1, " plumless": 3}
    assert ItemIndex(stored.folder).rows(asked) == {"0": 0, "2": 1, "cafe\u0301": 2, "plumless": 3, "buckeroo": 4}
