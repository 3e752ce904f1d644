import io
import json

import numpy as np
import pytest
from PIL import Image

from core.data.readers import workbook
from core.errors import BadData

EVERY = slice(None)
NAMES = ["age", "job", "town", "size", "hours", "label"]
ROWS = [
    [
        str(20 + row * 7 % 31),
        "abc"[row % 3],
        "pq"[row % 2],
        "sml"[row // 14],
        f"{row}.5",
        ["no", "yes", ""][row % 5 % 3],
    ]
    for row in range(40)
]


def text(*rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


def numbered(numbers, rows=ROWS):
    return [[str(number), *row] for number, row in zip(numbers, rows, strict=True)]


PLAIN = text(NAMES, *ROWS)
QUESTIONS = [f"Your {name}?" for name in NAMES]
FORMS = {
    "pandas, with spaces and empty cells": text(["", *NAMES], *numbered(range(40)), separator=" "),
    "pandas, after sample()": text(["", *NAMES], *numbered(row * 37 % 101 for row in range(40))),
    "pandas, with two levels of names": text([*"xxyyy", "label"], [*NAMES[:-1], ""], *ROWS),
    "R, with ids of its own": text(["id", *NAMES], *numbered(range(1, 41), numbered(range(40)))),
    "one group of columns": text([*NAMES[:3], "x", "", "label"], ["", "", "", "size", "hours", ""], *ROWS),
    "a survey": text(NAMES, QUESTIONS, [f"QID_{name}" for name in NAMES], *ROWS),
    "Markdown": text(*(["", *row, ""] for row in [NAMES, [":---"] * 6, *ROWS]), separator="|"),
    "a legend": PLAIN + "\nLegend\nage,in years\n1,Provisional\n\nUpdated:,2024-03-01\n",
    "a remark in the second column": PLAIN + ",,,,,\n,Source: the office,,,,\n",
    "a mean": PLAIN + "Mean,,,,20,\n",
    "an average set apart": PLAIN + "\n35,Average,,,20,\n",
    "empty rows among the data": PLAIN.replace("\n", "\n\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_of_mostly_words_reads_the_same_in_each_form(upload, form):
    (dataset, _), (plain, _) = upload(FORMS[form]), upload(PLAIN)
    kinds = {name.split()[-1]: kind for name, kind in dataset.inputs.layout.columns.items()}
    assert kinds == plain.inputs.layout.columns
    np.testing.assert_array_equal(dataset.inputs.values[:, -5:], plain.inputs.values)
    assert dataset.labels.names(EVERY) == [row[-1] or None for row in ROWS]


@pytest.mark.parametrize("last", ["41,,,,,", "41,new,far,xl,,", "unknown,a,p,s,3.5,", ",average,p,s,3.5,"])
def test_an_unusual_row_is_still_data_at_either_end(upload, last):
    assert len(upload(f"{text(NAMES)}{last}\n{text(*ROWS)}\n{last}\n")[0]) == 42


def test_a_word_that_its_column_repeats_makes_no_header(upload):
    assert len(upload("more,a,x\n" + "2,b,y\n4,a,x\n3,b,x\nmore,b,y\n" * 5, label_column="-1")[0]) == 21


def test_numpy_writes_its_header_as_a_comment(upload):
    np.savetxt(file := io.StringIO(), [[row / 2, row % 2] for row in range(6)], "%g", header="x label")
    dataset, _ = upload(file.getvalue())
    assert (dataset.inputs.layout.columns, dataset.labels.classes) == ({"x": "number"}, ("0", "1"))


@pytest.mark.parametrize("content", [",0\n3,a\n7,b\n", '"","x"\n"3","a"\n"7","b"\n'])
def test_labels_saved_as_one_column_have_their_ids_beside_them(posted, content):
    assert posted(content.encode()) == {"3": "a", "7": "b"}


def test_typed_labels_may_mix_tabs_and_spaces(posted):
    assert posted(b"1 a\n2\tb\n3 a\n4 b\n") == {"1": "a", "2": "b", "3": "a", "4": "b"}


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["£1,200", "£30"]),
        ("cp1252", ["café", "thé"]),
        ("cp1251", ["да", "нет"]),
        ("gbk", ["合格", "不合格"]),
        ("cp932", ["はい", "いいえ"]),
        ("cp949", ["예", "아니오"]),
        ("cp874", ["ใช่", "ไม่ใช่"]),
    ],
)
def test_a_few_words_among_numbers_and_english_show_the_encoding(upload, encoding, names):
    rows = ([*row[:-1], "Never married", names[index % 2]] for index, row in enumerate(ROWS))
    dataset, _ = upload(text([*NAMES[:-1], "status", "label"], *rows, separator=";").encode(encoding))
    assert set(dataset.labels.classes) == set(names)


@pytest.mark.parametrize(
    "cell",
    [
        "31.01.2024, 18:00",
        "1/31/2024, 6:00 PM",
        "Wed, 31 Jan 2024 18:00:00 GMT",
        "Wednesday, January 31, 2024 6:00 PM",
        "2024-01-31 18:00:00+01",
        "Jan 31 2024 18:00 CET",
        "2024年1月31日 18:00",
    ],
)
def test_a_timestamp_is_read_as_programs_write_it(upload, cell):
    assert upload(f"when\tlabel\n{cell}\ta\n")[0].inputs.values.tolist() == [[19_753.75]]


def test_a_spreadsheet_error_in_another_language_is_no_class(upload):
    assert upload("x,label\n1,a\n2,#NV\n3,b\n4,#¡VALOR!\n")[0].labels.classes == ("a", "b")


FILLED = "<c><v>1</v></c>"


@pytest.mark.parametrize("block", [999, 2**24])
@pytest.mark.parametrize(
    "rows",
    [
        f"<row>{'<c/>' * 4_999}{FILLED}</row>{'<row/>' * 4_998}<row>{FILLED}</row>",
        f'<row>{FILLED}</row><row r="5000"><c r="GJG5000"/>{FILLED}</row>',
    ],
    ids=["no addresses", "some addresses"],
)
def test_a_far_cell_is_refused_without_an_address(upload, monkeypatch, rows, block):
    monkeypatch.setattr(workbook, "_BLOCK_BYTES", block)
    with pytest.raises(BadData, match="row 5,000 and column 5,000, and only 2 of"):
        upload({"xl/workbook.xml": "<workbook/>", "xl/sheet": f"<worksheet><sheetData>{rows}</sheetData></worksheet>"})


def images(*paths):
    files = {path: io.BytesIO() for path in paths}
    for shade, file in enumerate(files.values()):
        Image.new("L", (4, 4), shade).save(file, "PNG")
    return {path: file.getvalue() for path, file in files.items()}


@pytest.mark.parametrize(
    ("parent", "other", "label"),
    [
        *(("train/", other, None) for other in ("test/unknown", "test/test", "test_stg1", "new")),
        *(("", other, None) for other in ("no_label", "Unlabeled Images", "val")),
        ("train/", "test/cat", "cat"),
        ("train/", "eval/cat", "cat"),
        ("", "unlabelled_bottle", "unlabelled_bottle"),
    ],
)
def test_a_folder_of_images_to_predict_is_no_class(upload, parent, other, label):
    expected = {f"{parent}cat/1.png": "cat", f"{parent}dog/2.png": "dog", f"{other}/3.png": label}
    dataset, _ = upload(images(*expected))
    assert dict(zip(dataset.ids.texts(), dataset.labels.names(EVERY), strict=True)) == expected


A, B, C = (f"0a1b2c3d-{name}.png" for name in "abc")
EXPORTS = {
    "annotations.xml": f'<?xml version="1.0"?>\n<annotations><image name="{A}"><tag label="cat"/></image>'
    f'<image name="{B}"><tag label="dog"/></image><image name="{C}"/></annotations>',
    "project.json": json.dumps([{"image": f"/data/upload/1/{n}", "choice": y} for n, y in ((A, "cat"), (B, "dog"))]),
    "indexed.csv": f",file,species\n0,{A},cat\n1,{B},dog\n",
    "dummies.csv": f",file,cat,dog\n0,{A},True,False\n1,{B},False,True\n",
    "train.csv": f"image,labels,fold\n{A},cat,0\n{B},dog,1\n",
}


@pytest.mark.parametrize("name", EXPORTS)
def test_what_cvat_label_studio_and_pandas_export_gives_labels(upload, name):
    assert upload(images(A, B, C) | {name: EXPORTS[name]})[0].labels.names(EVERY) == ["cat", "dog", None]
