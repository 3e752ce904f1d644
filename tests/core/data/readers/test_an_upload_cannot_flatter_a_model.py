import io
import json
from itertools import product

import numpy as np
import pytest

from core.context import Context
from core.data.copies import original_items
from core.data.dataset import Dataset
from core.data.folder import Folder
from core.errors import BadData
from core.features.cache import CachedDataset
from core.selection.select import select
from core.specs.selection import SelectionSpec
from tests.samples import accuracy, run

EVERY = slice(None)


def sheet(x, y):
    header = ["id", *(f"x{column}" for column in range(len(x[0]))), "label"]
    rows = ([f"r{row}", *cells, label] for row, (cells, label) in enumerate(zip(x, y, strict=True)))
    return "".join(",".join(map(str, row)) + "\n" for row in (header, *rows))


def noise(rows=60, times=4):
    random = np.random.default_rng(0)
    order = random.permutation(np.repeat(np.arange(rows), times))
    return random.normal(size=(rows, 8)).round(2)[order], random.integers(2, size=rows)[order]


def copies(x, y=None):
    return len(x) - len(set(original_items(Dataset.from_arrays(x, np.zeros(len(x), int)).inputs, y)))


def test_noise_repeated_under_other_ids_scores_as_chance_does(upload):
    dataset, notes = upload(sheet(*noise()))
    assert (len(set(dataset.groups)), "180 exact duplicates" in notes, "read off" in notes) == (60, True, False)
    assert accuracy(run(dataset, method="propagation", split={"policy": "holdout", "test_size": 0.5})) < 0.7


def test_a_table_stored_before_copies_were_grouped_is_protected(tmp_path):
    Dataset.from_arrays(*noise()).save(Folder(tmp_path))
    manifest = json.loads((path := tmp_path / "dataset.json").read_text())
    del manifest["copies_grouped"]
    path.write_text(json.dumps(manifest))
    assert len(set(Dataset.load(Folder(tmp_path)).groups)) == 60


def test_a_selection_asks_for_no_copy_of_a_labelled_row(upload):
    x, y = noise()
    dataset, _ = upload(sheet(x, [*y[:20], *[""] * 220]))
    spec = SelectionSpec(dataset="noise", budget=30).resolved(dataset.summary())
    asked = set(dataset.groups[select(CachedDataset.over(dataset), spec, Context()).rows])
    assert len(asked - set(dataset.groups[:20])) == 30


@pytest.mark.parametrize(("rows", "columns", "levels"), [(100, 3, 3), (1000, 3, 3), (200, 3, 5), (5000, 6, 4)])
def test_rows_of_small_categories_coincide_and_are_copies_only_when_the_table_repeats(rows, columns, levels):
    random = np.random.default_rng(0)
    x, y = random.integers(levels, size=(rows, columns)), random.integers(2, size=rows)
    assert copies(x, y) == 0
    assert copies(np.eye(levels)[x].reshape(rows, -1), y) <= 0.01 * rows
    assert copies(np.tile(x, (4, 1)), np.tile(y, 4)) == 3 * rows


@pytest.mark.parametrize(("kinds", "least", "most"), [(200, 4, 4), (200, 2, 6), (200, 1, 3), (900, 2, 6), (1024, 8, 8)])
def test_rows_of_categories_that_are_repeated_unevenly_are_copies(kinds, least, most):
    random = np.random.default_rng(0)
    x, y = random.permutation(list(product(range(4), repeat=5)))[:kinds], random.integers(2, size=kinds)
    rows = np.repeat(np.arange(kinds), random.integers(least, most + 1, kinds))[1:]
    assert copies(x[rows], y[rows]) == len(rows) - len(set(rows))


@pytest.mark.parametrize(("rows", "levels"), [(1000, 3), (200, 5), (600, 5), (5000, 5), (2000, 10)])
def test_three_categories_that_decide_the_label_make_no_copies(rows, levels):
    x = np.random.default_rng(0).integers(levels, size=(rows, 3))
    assert copies(x, x.sum(1) % 2) == 0


def test_repeated_trials_are_no_copies_and_one_copy_among_measurements_is():
    x, random = np.tile(list(product(range(3), repeat=3)), (4, 1)), np.random.default_rng(0)
    assert copies(x, random.integers(2, size=len(x))) == 0
    assert copies(random.normal(size=(500, 4)).round(2)[[*range(500), 7]]) == 1


def labelled(counts):
    return sheet(
        [[row] * 2 for row in np.linspace(0, 1, sum(counts.values()))], np.repeat(list(counts), list(counts.values()))
    )


@pytest.mark.parametrize(
    ("counts", "unlabelled", "classes"),
    [
        ({"a": 5, "nan": 1, "NULL": 1, "?": 1, "<NA>": 1, "#N/A": 1, "": 1}, None, {"a": 5}),
        ({"a": 2, "b": 2, "NA": 5}, None, {"a": 2, "b": 2}),
        ({"0": 2, "1": 2, "-1.0": 5}, None, {"0": 2, "1": 2}),
        ({"EU": 2, "NA": 5, "": 1}, None, {"EU": 2, "NA": 5}),
        ({"1": 2, "-1": 5}, None, {"1": 2, "-1": 5}),
        ({"soft": 2, "None": 1, "?": 1}, "blank", {"soft": 2, "None": 1, "?": 1}),
        ({"a": 3, "NA": 1, "todo": 1, "-1.0": 1, "nan": 1}, "TODO, -1", {"a": 3, "NA": 1}),
    ],
)
def test_marks_for_no_label_are_no_class_and_the_upload_says_what_it_took(upload, counts, unlabelled, classes):
    dataset, notes = upload(labelled(counts), unlabelled=unlabelled)
    assert dataset.summary().label_counts.classes == classes
    assert "Taken for" in notes


@pytest.mark.parametrize("mark", ["NA", "N/A", "None", "-1"])
def test_a_mark_that_may_be_a_class_is_refused(upload, mark):
    with pytest.raises(BadData, match=f"unlabelled={mark} .*unlabelled=blank"):
        upload(labelled({"0": 3, "1": 3, mark: 3}))


def test_in_an_npz_minus_one_is_no_label_unless_the_option_says_otherwise(upload):
    np.savez(file := io.BytesIO(), x=np.eye(3), y=[1, -1, 1])
    assert upload(file.getvalue())[0].labels.names(EVERY) == ["1", None, "1"]
    assert upload(file.getvalue(), unlabelled="blank")[0].labels.names(EVERY) == ["1", "-1", "1"]


def test_spellings_stay_apart_on_request_and_lists_of_labels_are_noted(upload):
    assert upload(labelled({"AA": 2, "Aa": 1, "aa": 1}))[0].labels.classes == ("AA",)
    assert upload(labelled({"AA": 2, "Aa": 1, "aa": 1}), exact_labels=True)[0].labels.classes == ("AA", "Aa", "aa")
    dataset, notes = upload(labelled({"red": 1, "blue": 1, "red;blue": 2, "blue;red": 1}))
    assert (dataset.labels.classes, "several labels" in notes) == (("blue", "red", "red;blue"), True)


def test_a_column_that_repeats_the_label_is_left_out_and_one_that_recodes_it_is_named(upload):
    y = ["no", "yes"] * 20
    dataset, notes = upload(sheet([[row % 7, name.upper(), row % 2] for row, name in enumerate(y)], y))
    assert list(dataset.inputs.layout.columns) == ["x0", "x2"]
    assert "repeat the label: 'x1'" in notes and "read off 'x2' alone" in notes
    assert "x0" in upload(sheet([[row % 2] for row in range(40)], [0, 1, 0, 1, *[""] * 36]))[0].inputs.layout.columns


@pytest.mark.parametrize("unchosen", ["", "false"])
def test_exported_history_in_a_table_is_no_feature(upload, unchosen):
    dataset, _ = upload(f"x,chosen,label\n1,true,a\n2,false,b\n3,{unchosen},\n")
    assert (dataset.labels.chosen.tolist(), list(dataset.inputs.layout.columns)) == ([True, False, False], ["x"])
    dataset, _ = upload("x,chosen,label\n1,true,a\n2,false,b\n3,true,\n")
    assert (dataset.labels.chosen.any(), list(dataset.inputs.layout.columns)) == (False, ["x", "chosen"])
