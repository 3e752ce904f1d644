import csv
import io

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from core.data.csv_out import csv_blocks, csv_bytes
from core.data.readers import read_upload
from core.data.readers.labels import read_label_file
from core.errors import BadData
from core.monitor import Monitor
from core.specs.dataset import ImportOptions, LabelCounts

# A cell with both line breaks and commas looks like rows that a stray quote swallowed, which the reader refuses.
TEXT = st.one_of(st.text(f"'=+-@\t ;|\"#.1eaé고{more}", min_size=1, max_size=6) for more in (",", "\r\n")).filter(
    str.strip
)


def read(data, classes=(), exact=False, **options):
    label_counts = LabelCounts(classes=dict.fromkeys(classes, 1), exact=exact)
    return read_label_file(data, ImportOptions(**options), label_counts, Monitor())


def cells(frame):
    return list(csv.reader(io.StringIO(csv_bytes(frame).decode(), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", " =x", "'=x", "-1\n=x"])
def test_formulas_are_neutralised_in_cells_and_headers(text):
    assert cells(pl.DataFrame({text: [text]})) == [[f"'{text}"], [f"'{text}"]]
    assert cells(pl.DataFrame({"a": pl.Series([text], dtype=pl.Enum([text]))}))[1] == [f"'{text}"]


def test_plain_numbers_and_text_are_left_alone():
    plain = ["-1", "+3.5", "-1e-3", "007", "a=b", "'tis", None, "+", "-", "++", "+/-", "=", "-1,5", "-5%"]
    assert cells(pl.DataFrame({"text": plain, "x": -0.5}))[1:] == [[text or "", "-0.5"] for text in plain]


@pytest.mark.parametrize("rows", [0, 1, 1001])
def test_a_csv_in_blocks_is_the_whole_csv(rows):
    frame = pl.DataFrame({"=id": [f"={row}" for row in range(rows)]}, schema={"=id": pl.String})
    blocks = list(csv_blocks(np.arange(rows), lambda some: frame[some], columns=1000))
    assert b"".join(blocks) == csv_bytes(frame)
    assert len(blocks) == 1 + rows // 500


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.dictionaries(TEXT, st.none() | TEXT, min_size=1, max_size=8))
@example({"1": "a", "2": "a", "3": "a", "4": "a", "5": "a", "6": "a", "a b": None, "total": "1"})
def test_our_own_csv_reads_back_unchanged(tmp_path_factory, labels):
    data = csv_bytes(pl.DataFrame({"id": list(labels), "label": list(labels.values()), "score": 0.5}))
    assert read(data, unlabelled="blank").labels == {id: name for id, name in labels.items() if name}
    scratch = tmp_path_factory.mktemp("scratch")
    (scratch / "upload").write_bytes(data)
    dataset = read_upload(
        scratch / "upload", "ours.csv", ImportOptions(unlabelled="blank", exact_labels=True), scratch, Monitor()
    )
    assert dataset.ids.texts() == list(labels)
    assert dataset.labels.names(slice(None)) == [name and name.strip() for name in labels.values()]


@pytest.mark.parametrize(
    "data",
    [
        "id,label,audit\n007,café,true\n8,,false\n".encode(),
        "id;label;predicted;confidence\r\n007;café;b;0,5\r\n;;;\r\n8;;b;0,25\r\n".encode("cp1252"),
        "Label\tID\r\ncafé\t007\r\n\t8\r\n".encode("utf-16"),
        "007,café\n8,\n007,CAFÉ\n".encode("utf-8-sig"),
    ],
)
def test_a_label_file_reads_the_same_however_it_was_saved(data):
    assert read(data).labels == {"007": "café"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"id,label\n1,cat\n2,cat\n1,dog\n", "both 'cat' and 'dog', in rows 2, 4"),
        (b"id,label\n1,cat\n,dog\n", "no id in row 3"),
        (b"id,audit\n1,true\n", "needs the columns id and label"),
        (b"id,label,chosen\n1,cat,true\n2,dog,maybe\n", "'chosen' decides .* holds 'maybe'"),
        (b"id,label\n1,cat\n2,dog\n3,NA\n", "unlabelled=NA"),
        (b"", "no rows"),
    ],
)
def test_a_faulty_label_file_is_refused_with_the_cause(data, cause):
    with pytest.raises(BadData, match=cause):
        read(data)


@pytest.mark.parametrize(
    ("data", "known", "expected"),
    [
        (b"id,label\n1,a\n2,NA\n3,NA\n4,NA\n5,nan\n", {}, {"1": "a"}),
        (b"id,label\n1,a\n2,NA\n3,b\n", {"unlabelled": "NA"}, {"1": "a", "3": "b"}),
        (b"id,label\n1,NA\n2,NA\n", {"classes": ["EU", "NA"]}, {"1": "NA", "2": "NA"}),
        (b"id,label,chosen\n1,NA,true\n2,NA,false\n", {}, {"1": "NA", "2": "NA"}),
    ],
)
def test_marks_for_no_label_are_not_posted_as_classes(data, known, expected):
    assert read(data, **known).labels == expected


def test_exact_labels_make_two_spellings_for_one_id_a_conflict():
    with pytest.raises(BadData, match="both 'AA' and 'Aa'"):
        read(b"id,label\n1,AA\n1,Aa\n", exact=True)
