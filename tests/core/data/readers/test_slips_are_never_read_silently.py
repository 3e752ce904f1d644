import io

import pytest
from PIL import Image

from core.context import Context
from core.errors import BadData
from core.features.cache import CachedDataset
from core.inference import apply_model, distance_from_training
from core.model import Model
from tests.samples import run


def png(shade):
    file = io.BytesIO()
    Image.new("L", (4, 4), shade).save(file, "PNG")
    return file.getvalue()


def test_a_stray_comma_in_an_unlabelled_row_is_refused_but_one_after_every_row_is_not(upload):
    with pytest.raises(BadData, match="Row 4 has 4 cells"):
        upload("n,x,label\n5,1,a\n6,2,b\n1,200,3,\n7,4,\n")
    assert upload("n,x,label\n5,1,a,\n6,2,b,\n7,4,,\n")[0].labels.classes == ("a", "b")


def test_quotes_that_swallow_rows_are_refused_and_a_cell_of_two_lines_is_noted(upload):
    with pytest.raises(BadData, match="row 3 runs on"):
        upload('city,x,label\nRome,1.5,a\n",2.5,b\nOslo,3.5,a\n",5.5,a\nOslo,6.5,b\n')
    dataset, notes = upload('city,x,label\nRome,1.5,a\n"Oslo,\nNorway",3.5,a\nBern,6.5,b\n')
    assert (len(dataset), "spans several lines in row 3" in notes) == (3, True)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('w,h\n1.742,"2,5"\n1.250,3\n', [1.742, 1.25]),
        ("w,h\n" + "1.742,1\n" * 5 + '"2,5",1\n', [1.742] * 5 + [2.5]),
        ("w;h\n1.250;0\n1.400;1\n", [1.25, 1.4]),
        ("w;h\n1,250;0\n1,400;1\n", [1.25, 1.4]),
        ("w;h\n1.250;0,5\n1.400;1,5\n", [1250, 1400]),
        ('w,h\n1.250,"1.000,5"\n1.400,2\n', [1250, 1400]),
    ],
)
def test_a_point_means_thousands_only_on_good_evidence(upload, content, expected):
    dataset, notes = upload(content)
    assert dataset.inputs.values[:, 0].tolist() == expected
    assert "decimals or thousands" in notes


def test_one_word_among_numbers_is_missing_or_at_least_named(upload):
    dataset, _ = upload("w,h\n" + "".join(f"{row}.5,1\n" for row in range(13)) + "oops,2\n")
    assert dataset.inputs.layout.columns["w"] == "number"
    _, notes = upload("kids,h\n" + "0,1\n1,2\n2,3\n" * 9 + "3+,2\n")
    assert "'kids' was read as categories, because of cells like '3+': row 29" in notes


def test_a_label_file_with_several_columns_must_name_its_ids(posted):
    with pytest.raises(BadData, match="needs the columns id and label"):
        posted(b",row,label\n0,10,a\n1,11,b\n")
    assert posted(b"n,item_id,label\n0,10,a\n1,11,b\n") == {"10": "a", "11": "b"}


@pytest.mark.parametrize(("table", "classes"), [("sources.csv", ("cat", "dog")), ("labels.csv", ("x", "y"))])
def test_only_a_label_file_overrules_class_folders(upload, table, classes):
    dataset, notes = upload({"cat/1.png": png(1), "dog/2.png": png(2), table: "file,origin\n1.png,x\n2.png,y\n"})
    assert dataset.labels.classes == classes
    assert "not among the images" not in notes


@pytest.mark.parametrize(
    ("first", "second", "classes", "in_test"),
    [
        ("seg_train/seg_train/cat", "seg_test/seg_test/dog", ("cat", "dog"), 1),
        ("training_set/cat", "test_set/dog", ("cat", "dog"), 1),
        ("toy_train", "test_tube", ("test_tube", "toy_train"), 0),
    ],
)
def test_folders_named_alike_but_for_train_and_test_are_parts(upload, first, second, classes, in_test):
    dataset, _ = upload({f"{first}/1.png": png(1), f"{second}/2.png": png(2)})
    assert (dataset.labels.classes, dataset.in_test.sum()) == (classes, in_test)


def test_predictions_on_other_units_get_a_note(upload):
    trained, _ = upload("w,h,label\n1.2,0,a\n1.3,1,a\n2.2,0,b\n2.3,1,b\n")
    model = Model.from_bytes(run(trained, method="supervised", split={"policy": "none"}).model_file)
    for content, notes in (("w,h\n1.4,0\n2.1,1\n", 0), ("w,h\n1400,0\n2100,1\n", 1)):
        dataset, context = upload(content)[0], Context()
        apply_model(model, CachedDataset.over(dataset), context)
        assert sum("'w' lie far outside" in note for note in context.monitor.notes) == notes


def test_later_dates_alone_are_no_shift(upload):
    def sheet(year):
        rows = (f"{year}-01-{1 + row % 28:02},{row % 7},{'ab'[row % 2]}\n" for row in range(200))
        return upload("day,x,label\n" + "".join(rows))[0]

    old, new = sheet(2023), sheet(2024)
    outcome = run(old, method="supervised", split={"policy": "none"})
    model, roles = Model.from_bytes(outcome.model_file), outcome.predictions.roles
    assert distance_from_training(model, CachedDataset.over(old), roles, CachedDataset.over(new), Context()) < 0.3


def test_a_closing_mean_under_a_column_of_text_is_no_row_unless_it_is_a_category(upload):
    rows = "".join(f"{('poor', 'good')[row % 2]},{row}.5,{'ab'[row % 2]}\n" for row in range(20))
    assert len(upload(f"grade,size,label\n{rows}Average,10.0,\n")[0]) == 20
    assert len(upload(f"grade,size,label\nAverage,3.5,a\n{rows}Average,10.0,\n")[0]) == 22


def test_a_space_without_width_makes_no_class(upload):
    assert upload("size,label\n1,yes\n2,yes\n3,yes\u200b\n4,no\n")[0].labels.classes == ("no", "yes")
