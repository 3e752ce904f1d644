import bz2
import csv
import gzip
import io
import json
import lzma
import tarfile
import zipfile
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from core.data import readers
from core.data.readers import archives
from core.data.readers.formats import read_sheet
from core.errors import BadData
from core.monitor import Monitor
from core.specs.dataset import ImportOptions

EPOCH = datetime(1970, 1, 1)
EVERY = slice(None)
WORDS = {
    "cp1252": ["Rosé", "Weiß wine", 'a 5" nail', "it's", "one, two", "a;b"],
    "cp1251": ["остался", "ушёл", "Нижний Новгород", "Казань"],
    "shift_jis": ["継続", "解約", "東京", "名古屋"],
}
KINDS = {"mass": "number", "count": "number", "town": "category", "seen": "date"}


@st.composite
def tables(draw):
    """Rows as dicts, and an encoding that holds their words."""
    encoding = draw(st.sampled_from(list(WORDS)))
    random, words = np.random.default_rng(draw(st.integers(0, 2**32))), WORDS[encoding]
    order, holes = draw(st.permutations(["id", *KINDS, "label"])), draw(st.sampled_from([0, 0.2]))

    def row(number):
        cells = {
            "mass": round(float(random.normal(0, 900)), 2),
            "count": int(random.integers(-3, 9)),
            "town": str(random.choice(words)),
            "seen": EPOCH + timedelta(minutes=int(random.integers(2e7, 3e7))),
            "label": str(random.choice(words)),
        }
        cells = {name: None if number > 1 and random.random() < holes else cell for name, cell in cells.items()}
        return {name: (cells | {"id": f"r{number}"})[name] for name in order}

    return [row(number) for number in range(draw(st.integers(6, 30)))], encoding


def as_text(rows, encoding, draw):
    separator, text = draw(st.sampled_from(",;\t| ")), io.StringIO()
    comma, end = separator == ";" and draw(st.booleans()), draw(st.sampled_from(["\n", "\r\n"]))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    missing = draw(st.sampled_from(["", "NA", "?"]))
    remarks = draw(st.sampled_from([0, 1, 40])) if separator != " " else 0

    def cell(name, value):
        if value is None:
            return missing.replace("NA", "nan") if name == "label" else missing
        return str(value).replace(".", ",") if comma and name == "mass" else value

    text.write(f"Exported by the lab{end}" * draw(st.sampled_from([0, remarks])))
    writer = csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting)
    writer.writerows([list(rows[0]), *([cell(*each) for each in row.items()] for row in rows)])
    text.write(f"Figures are not final{end}" * draw(st.sampled_from([0, remarks])))
    encoding = draw(st.sampled_from([encoding, "utf-8", "utf-8-sig", "utf-16"]))
    return text.getvalue().encode(encoding), {} if encoding.startswith("utf") else {"encoding": encoding}


def as_json(rows, _, draw):
    if draw(st.booleans()):
        rows = [{name: cell for name, cell in row.items() if cell is not None} for row in rows]
    how = {"default": datetime.isoformat, "ensure_ascii": draw(st.booleans())}
    lines = "".join(json.dumps(row, **how) + "\n" for row in rows)
    text = draw(st.sampled_from([lines, json.dumps(rows, **how), json.dumps(rows, indent=2, **how)]))
    return text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))), {}


def workbook(fill):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        fill(book.add_worksheet())
    return file.getvalue()


def as_workbook(rows, _, draw):
    top, left = draw(st.integers(0, 3)), draw(st.integers(0, 2))

    def fill(sheet):
        if top:
            sheet.merge_range(0, left, 0, left + 5, "Deliveries in 2024")
        for index, row in enumerate([rows[0], *(row.values() for row in rows)]):
            sheet.write_row(top + index, left, list(row))

    return workbook(fill), {}


def as_parquet(rows, *_):
    pl.DataFrame(rows).write_parquet(file := io.BytesIO())
    return file.getvalue(), {}


def zipped(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/table.csv", data)
        archive.writestr("__MACOSX/export/._table.csv", "x")
    return file.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("./table")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


@settings(derandomize=True, max_examples=60, deadline=None, phases=["generate"])
@given(tables(), st.data())
def test_a_table_reads_back_however_it_was_saved_and_packed(upload, table, data):
    rows, encoding = table
    save = data.draw(st.sampled_from([as_text, as_text, as_text, as_json, as_workbook, as_parquet]))
    content, options = save(rows, encoding, data.draw)
    content = data.draw(st.sampled_from([bytes, gzip.compress, bz2.compress, lzma.compress, zipped, tarred]))(content)
    dataset, _ = upload(content, **options)

    assert dataset.inputs.layout.columns == KINDS
    assert dataset.ids.texts() == [row["id"] for row in rows]
    assert dataset.labels.names(EVERY) == [row["label"] for row in rows]
    for column, values in zip(dataset.inputs.columns, dataset.inputs.values.T.tolist(), strict=True):
        read = {
            "number": float,
            "category": lambda value, names=column.categories: names[int(value)],
            "date": lambda value: EPOCH + timedelta(seconds=round(value * 86_400)),
        }[column.kind]
        assert [None if np.isnan(value) else read(value) for value in values] == [row[column.name] for row in rows]
    assert read_sheet(content, ImportOptions(**options), Monitor()).column("id").to_list() == dataset.ids.texts()


X = [[row * 1.5, row % 7 + 0.25] for row in range(12)]
Y = ["no"] * 5 + ["yes"] * 7


def lines(form):
    return "".join(
        form.format(n=row + 1, a=a, b=b, y=y) + "\n" for row, ((a, b), y) in enumerate(zip(X, Y, strict=True))
    )


def merged(sheet):
    sheet.merge_range("A1:B1", "before")
    sheet.merge_range("C1:C2", "label")
    sheet.write_row("A2", ["a", "b"])
    for row, cells in enumerate(X):
        sheet.write_row(row + 2, 0, cells)
    sheet.merge_range("C3:C7", "no")
    sheet.merge_range("C8:C14", "yes")


PLAIN = "a,b,label\n" + lines("{a},{b},{y}")
FORMS = {
    "aligned with spaces": "    a     b label\n" + lines("{a:5} {b:5} {y:5}"),
    "R's write.table": '"a" "b" "label"\n' + lines('"{n}" {a} {b} "{y}"'),
    "a header one name short": "a,b,label\n" + lines("{n},{a},{b},{y}"),
    "single quotes": "'a','b','label'\n" + lines("'{a}','{b}','{y}'"),
    "Orange": "a\tb\tlabel\ncontinuous\tcontinuous\tno yes\n\t\tclass\n" + lines("{a}\t{b}\t{y}"),
    "notes with commas": "Made by us, in May, for you\nLab,Oslo\n" + "# A line, of notes\n" * 150 + PLAIN,
    "a long footer": PLAIN + "---\nNotes\n" + "Made by us, in May, by hand\n" * 50,
    "a header on two rows": "before,,label\na,b,\n" + lines("{a},{b},{y}"),
    "a rule under the header": "a,b,label\n-,-,\n" + lines("{a},{b},{y}"),
    "JSON Lines in a code fence": "```json\n" + lines('{{"a": {a}, "b": {b}, "label": "{y}"}}') + "```\n",
    "merged cells": workbook(merged),
    "nested JSON": lines('{{"before": {{"a": {a}, "b": {b}}}, "label": ["{y}"], "vector": [1, 2]}}'),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_unusual_layout_gives_the_same_table(upload, form):
    dataset, _ = upload(FORMS[form])
    assert [name.removeprefix("before").strip(" .") for name in dataset.inputs.layout.columns] == ["a", "b"]
    assert (dataset.inputs.values.tolist(), dataset.labels.names(EVERY)) == (X, Y)


@pytest.mark.parametrize("encoding", ["cp1251", "shift_jis"])
def test_an_encoding_is_detected_in_tables_and_label_files(upload, encoding):
    words = WORDS[encoding]
    content = f"id,{words[3]},label\n" + "".join(
        f"{row},{words[2 + row % 3 % 2]},{words[row % 2]}\n" for row in range(40)
    )
    assert set(upload(content.encode(encoding))[0].labels.classes) == set(words[:2])
    assert set(read_sheet(content.encode(encoding), ImportOptions(), Monitor()).column("label")) == set(words[:2])


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("% parts\n@RELATION parts\n@attribute a numeric\n@data\n1\n", {}, "ARFF"),
        ('{"a": 1}\n{"a": 2}\n\n{"a": \n', {}, "Line 4 is not JSON"),
        ("dry mass full size label\n" + lines("{a} {b} {y}"), {}, "names with spaces"),
        ("[[1, 2], [3, 4]]", {}, "not an object"),
        ("a,b\n" + lines("{a},{b},{y}"), {}, "Row 2 has 3 cells"),
        ("x,label\n1,Rosé\n".encode("cp1252"), {"encoding": "utf-8"}, "option encoding"),
        (gzip.compress(PLAIN.encode())[:-12], {}, "cut short"),
        (gzip.compress(gzip.compress(gzip.compress(zipped(PLAIN)))), {}, "several times"),
        (b"\xd0\xcf\x11\xe0" + bytes(999), {}, "workbook is cut short"),
        ("name,label\n" + lines("item {n},{y}"), {}, "can be a feature.*free text: 'name'"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_cannot_be_read_is_refused_with_the_cause(upload, content, options, cause):
    with pytest.raises(BadData, match=cause):
        upload(content, **options)


@pytest.mark.parametrize("row", [1_048_576, 20_000])
def test_a_far_cell_is_refused_whatever_the_sheet_declares(upload, row):
    def fill(sheet):
        merged(sheet)
        sheet.write(f"XFD{row}", "stray")

    with zipfile.ZipFile(io.BytesIO(workbook(fill))) as book:
        members = {name: book.read(name).replace(b"<dimension ", b"<other ") for name in book.namelist()}
    with pytest.raises(BadData, match=f"reaches to row {row:,} and column 16,384"):
        upload(members)


def test_a_bomb_is_refused_before_much_of_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "_TELLING_BYTES", 2**24)
    (bomb := tmp_path / "bomb").write_bytes(gzip.compress(bytes(2**24)) * 3_000)
    with pytest.raises(BadData, match="limit is 40 GiB"):
        readers.read_upload(bomb, "bomb.gz", ImportOptions(), tmp_path, Monitor())
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 2**29
