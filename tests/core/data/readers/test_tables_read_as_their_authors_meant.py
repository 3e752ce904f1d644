import io
import zipfile
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_wine

from core.data.dataset import Dataset
from core.data.folder import Folder
from core.data.readers import delimited, sheet, splitting
from core.errors import BadData

X, Y = load_wine(return_X_y=True)
HEADER = [*(f"x{index}" for index in range(13)), "class"]
NAMES = [None if row % 5 else str(y + 1) for row, y in enumerate(Y)]
ROWS = [[*map(str, x), name or ""] for x, name in zip(X.tolist(), NAMES, strict=True)]
EVERY = slice(None)


def text(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def workbook(**sheets):
    """The members of an xlsx file, from each sheet's rows of numbers and text."""
    schemas = "http://schemas.openxmlformats.org"
    relations = f"{schemas}/officeDocument/2006/relationships"

    def cell(value):
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>' if isinstance(value, str) else f"<c><v>{value}</v></c>"

    def links(*targets):
        each = (f'<Relationship Id="r{i}" Type="{relations}/{k}" Target="{t}"/>' for i, (k, t) in enumerate(targets))
        return f'<Relationships xmlns="{schemas}/package/2006/relationships">{"".join(each)}</Relationships>'

    listed = "".join(f'<sheet name="{name}" sheetId="{i + 1}" r:id="r{i}"/>' for i, name in enumerate(sheets))
    members = {
        "_rels/.rels": links(("officeDocument", "xl/workbook.xml")),
        "xl/workbook.xml": f'<workbook xmlns:r="{relations}"><sheets>{listed}</sheets></workbook>',
        "xl/_rels/workbook.xml.rels": links(*(("worksheet", f"worksheets/{name}.xml") for name in sheets)),
    }
    for name, rows in sheets.items():
        data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
        members[f"xl/worksheets/{name}.xml"] = f"<worksheet><sheetData>{data}</sheetData></worksheet>"
    return members


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


CLEAN = text([HEADER, *ROWS])
NUMBERS = [[float(cell) for cell in row if cell] for row in ROWS]
FORMS = {
    "clean": CLEAN,
    "tabs in UTF-16": text([HEADER, *ROWS], "\t", "\r\n").encode("utf-16"),
    "decimal commas": text([HEADER, *ROWS], ";").replace(".", ","),
    "quoted decimal commas": text([[f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]]).replace(".", ","),
    "BOM": CLEAN.encode("utf-8-sig"),
    "title in cp1252": ("Weine, Übersicht 2024\n\n" + text([HEADER, *ROWS], ";").replace(".", ",")).encode("cp1252"),
    "padded title": text([["Wine"] + [""] * 13, ["Saved", "2024-01-31"] + [""] * 12, HEADER, *ROWS]),
    "empty rows": text([[], HEADER, *ROWS[:9], [""] * 14, [" "], *ROWS[9:], [], []], end="\r"),
    "spaces after commas": text([HEADER, *ROWS], ", "),
    "blank labels left off": CLEAN.replace(",\n", "\n"),
    "units and totals": text([HEADER, ["mg"] * 13 + [""], *ROWS, ["Total", *["1"] * 12, ""], ["Source: a lab"]]),
    "two files joined": text([HEADER, *ROWS[:50], HEADER, *ROWS[50:]]),
    "xlsx": workbook(About=[["Notes"]], Data=[["Wine"], [], HEADER, *NUMBERS]),
    "parquet": parquet(pl.read_csv(CLEAN.encode()).cast(pl.Float64)),
}


@pytest.mark.parametrize("block", [4_000, 2**23])
@pytest.mark.parametrize("form", FORMS)
def test_every_saved_form_gives_the_same_table(upload, monkeypatch, form, block):
    monkeypatch.setattr(splitting, "_BLOCK_CHARACTERS", block)
    dataset, _ = upload(FORMS[form])
    assert dataset.inputs.layout.columns == dict.fromkeys(HEADER[:-1], "number")
    assert np.array_equal(dataset.inputs.values, X)
    assert dataset.labels.names(EVERY) == NAMES
    assert dataset.ids.texts() == list(map(str, range(len(X))))


@pytest.mark.parametrize("label", ["-1", "14", "column_14"])
def test_a_file_with_no_header_loses_no_row(upload, label, tmp_path):
    upload(text(ROWS), label_column=label)[0].save(Folder(tmp_path))
    dataset = Dataset.load(Folder(tmp_path))
    assert np.array_equal(dataset.inputs.values, X)
    assert dataset.labels.names(EVERY) == NAMES


@pytest.mark.parametrize("content", ["a,,,\nb,1,2,3\nc,4,5,6\n", "?,2,x\n1,2,y\n3,4,x\n", "a,x\nb,y\na,y\n"])
def test_a_sparse_or_wordy_first_row_is_still_data(upload, content):
    dataset, notes = upload(content)
    assert len(dataset) == 3
    assert "label_column" in notes


@pytest.mark.parametrize("encoding", ["utf-8", "cp949"])
def test_labels_and_ids_stay_as_typed(upload, encoding):
    names = ["007", "NA", "None", "10/20/30", "고양이", "강아지", "-1", "1.0"]
    content = text([["Key", "x", "TARGET"], *([n, "1", n] for n in names)]).encode(encoding)
    dataset, _ = upload(content, id_column="key", unlabelled="blank")
    assert dataset.labels.names(EVERY) == dataset.ids.texts() == names


@pytest.mark.parametrize(("names", "encoding"), [(("강아지", "고양이"), "cp949"), (("Rosé", "Weiß"), "cp1252")])
def test_a_few_repeated_words_show_the_windows_encoding(upload, names, encoding):
    dataset, _ = upload(text([["*", "^x$", "label"], *(["1", "2", name] for name in names * 30)]).encode(encoding))
    assert dataset.labels.classes == names


@pytest.mark.parametrize("sample", [9, 40, 41, 42])
def test_utf8_is_recognised_wherever_the_sample_ends(upload, monkeypatch, sample):
    monkeypatch.setattr(delimited, "_SAMPLE_BYTES", sample)
    assert upload("x,label\n" + "1,고양이\n" * 9)[0].labels.classes == ("고양이",)


def test_spellings_of_a_class_are_merged_and_reported(upload):
    dataset, notes = upload("x,label\n1,Cat\n2,cat \n3,cat\n4, \n")
    assert dataset.labels.names(EVERY) == ["cat", "cat", "cat", None]
    assert "'Cat' as 'cat'" in notes


def test_ids_and_free_text_are_not_features(upload):
    rows = [[str(i), f"u{i * 7}", str(i * 37 % 41), f"remark {i}", "ab"[i % 2], str(i % 7), "y"] for i in range(40)]
    dataset, notes = upload(text([["", "name", "customerId", "remark", "kind", "acid", "label"], *rows]))
    assert dataset.inputs.layout.columns == {"kind": "category", "acid": "number"}
    assert "'column_1', 'customerId'" in notes and "'name', 'remark'" in notes


def days(*parts):
    return (date(*parts) - date(1970, 1, 1)).days


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "n/a", "?", "(2)", "$3", "50%", "4-"], [1234.5, np.nan, np.nan, -2, 3, 0.5, -4]),
        (["1.234,5", "1.234", "2 000"], [1234.5, 1234, 2000]),
        (["2024-01-31", "2024-02-01T12:00:00Z"], [days(2024, 1, 31), days(2024, 2, 1) + 0.5]),
        (["01/02/2024", "13/02/2024"], [days(2024, 2, 1), days(2024, 2, 13)]),
        (["1/2/24", "2/13/24 6:00 PM"], [days(2024, 1, 2), days(2024, 2, 13) + 0.75]),
        (["1", "2", "3+"], [0, 1, 2]),
    ],
)
def test_cells_are_read_by_what_the_whole_column_shows(upload, cells, values):
    dataset, _ = upload(text([["x", "label"], *([cell, "a"] for cell in cells)], "\t"))
    np.testing.assert_array_equal(dataset.inputs.values[:, 0], values)


def test_what_is_doubtful_is_said(upload):
    rows = [["01/02/2024", '"1,234"', "oops" if i == 3 else str(i % 25)] for i in range(30)]
    dataset, notes = upload(text([["day", "price", "x"], *rows]))
    assert dataset.inputs.layout.columns == {"price": "number", "x": "number"}
    assert "day or the month first: 'day'" in notes
    assert "'1,234' may have decimals or thousands; it was read as 1234" in notes
    assert "'oops' count as missing: row 5" in notes


def test_a_workbook_keeps_small_numbers_and_typed_codes(upload):
    book = workbook(One=[["a", "b"], [1, 2]], Two=[["x", "label"], [1.25e-12, "007"], [2, 1.0]])
    dataset, _ = upload(book, sheet="two")
    assert dataset.inputs.values[:, 0].tolist() == [1.25e-12, 2]
    assert dataset.labels.names(EVERY) == ["007", "1"]


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        (["1.234,5", "2.668", "2,668"], [1234.5, 2668, 2.668]),
        (["1,234.5", "2.668", "2,668"], [1234.5, 2.668, 2668]),
    ],
)
def test_text_in_a_workbook_follows_its_decimal_mark_and_true_numbers_do_not(upload, typed, values):
    dataset, _ = upload(workbook(Sheet=[["a", "b", "c", "d", "e"], [*typed, 2.668, 1.25e-12]]))
    assert dataset.inputs.values.tolist() == [[*values, 2.668, 1.25e-12]]


def test_labels_can_be_filled_in_in_a_workbook(posted):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for member in workbook(Sheet=[["id", "audit", "label"], [7, "true", 1], ["007", "", "cat"], [8]]).items():
            archive.writestr(*member)
    assert posted(file.getvalue()) == {"7": "1", "007": "cat"}


def test_rows_of_a_group_share_its_number(upload):
    dataset, _ = upload("who,x\na,1\nb,2\na,3\n,4\n,5\n", group_column="who")
    assert dataset.groups.tolist() == [0, 1, 0, 3, 4]
    assert list(dataset.inputs.layout.columns) == ["x"]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", {}, "is empty"),
        ("x,label\n", {}, "no rows"),
        (CLEAN[:-20], {}, "cut short"),
        ('x,label\n1,"a\n2,b\n', {}, "Row 2 cannot be read"),
        ("x,label\n1,a\n2,b\n3,b,c\n4,a\n", {}, "Row 4 has 3 cells"),
        (bytes(range(256)) * 9, {}, "CSV"),
        ('{"x": {"0": 1, "1": 2}}', {}, "not a list of rows"),
        (CLEAN, {"filename": "wine.xlsx"}, "not a .xlsx file"),
        (FORMS["parquet"][:-30], {}, "cut short"),
        (FORMS["xlsx"], {"sheet": "Sales"}, "'About', 'Data'"),
        (CLEAN, {"label_column": "kind"}, "no such column"),
        (CLEAN, {"label_column": "x0"}, "measurements"),
        ("who,x\na,1\nb,2\na,3\n", {"id_column": "who"}, "'a' in rows 2, 4.*group_column"),
        ("id,label\n1,a\n", {}, "can be a feature"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_table_is_refused_with_the_cause(upload, content, options, cause):
    with pytest.raises(BadData, match=cause):
        upload(content, **options)


@pytest.mark.parametrize("form", ["clean", "xlsx", "parquet"])
@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"])
def test_a_table_past_a_limit_is_refused(upload, monkeypatch, form, limit):
    monkeypatch.setattr(sheet, limit, 10)
    with pytest.raises(BadData, match="more than 10"):
        upload(FORMS[form])


PIECES = [",", ",", ";", "\n", "\n", '"', " ", "1", "2.5", "1,5", "a", "label", "id", "nan", "inf", "1/2/24", "é", "\0"]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_is_read_or_refused_and_never_crashes(upload, content):
    try:
        dataset, _ = upload(content)
    except BadData:
        return
    assert len(dataset) == len(dataset.ids) == len(dataset.labels.y) > 0
    assert not np.isinf(dataset.inputs.values).any()
