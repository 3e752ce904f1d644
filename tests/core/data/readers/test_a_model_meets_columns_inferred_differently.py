from datetime import datetime, timedelta

import numpy as np
import pytest

from core.data.inputs import Column, Table
from core.errors import BadData
from core.features.columns import ColumnCoding, encode_columns, fit_columns
from tests.samples import accuracy, run

HEADER = "size,doors,town,day,code"
DOORS = ["1", "2", "3+"]
LINES = [
    f"{'' if i == 5 else i * 1.5},{DOORS[i % 3]},town {i % 15},{i % 12 + 1}/{i % 28 + 1}/2024,{i % 12 + 1:02}"
    for i in range(60)
]


@pytest.fixture(scope="module")
def table(upload):
    return lambda *lines: upload("\n".join(lines) + "\n")[0].inputs


@pytest.fixture(scope="module")
def encode(table):
    codings = fit_columns(table(HEADER, *LINES), np.arange(60))
    return lambda *lines: encode_columns(codings, table(*lines), np.arange(len(lines) - 1))


@pytest.mark.parametrize("rows", [[0], [2], [5], [10], [24], [0, 1, 3, 4], list(range(14))])
def test_a_row_has_the_same_features_in_any_file(encode, rows):
    np.testing.assert_array_equal(encode(HEADER, *(LINES[row] for row in rows)), encode(HEADER, *LINES)[rows])


def test_columns_match_by_name_and_unseen_categories_are_tolerated(encode):
    moved = encode("extra,CODE,day,town,doors,size", "7,01,2024-01-01,elsewhere,1,0")
    np.testing.assert_array_equal(moved, encode(HEADER, "0,1,,1/1/2024,01"))


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["size,doors", "1,2"], "lacks: 'town', 'day', 'code'"),
        ([HEADER, "large,1,town 1,2024-01-01,01"], "'size' as numbers.*'large'"),
        ([HEADER, "1,1,town 1,45000,01"], "'day' as dates.*numbers"),
        ([HEADER, "1,1,3,,01", "1,1,4,,01"], "'town' as categories.*numbers"),
    ],
)
def test_a_column_that_cannot_be_converted_is_refused(encode, lines, cause):
    with pytest.raises(BadData, match=cause):
        encode(*lines)


INSTANTS = [datetime(2023, 1, 1) + timedelta(minutes=int(n)) for n in np.random.default_rng(0).integers(1e6, size=400)]


@pytest.mark.parametrize(
    ("form", "rule"),
    [
        ("%F %T", lambda at: at.hour < 12),
        ("%H:%M", lambda at: 8 <= at.hour < 20),
        ("%I:%M %p", lambda at: 8 <= at.hour < 20),
        ("%F", lambda at: at.weekday() > 4),
        ("%F", lambda at: at.month in (12, 1, 2)),
    ],
)
def test_the_hour_the_weekday_and_the_month_are_features(upload, form, rule):
    dataset, _ = upload("at,label\n" + "".join(f"{at:{form}},{rule(at)}\n" for at in INSTANTS))
    assert accuracy(run(dataset, method="supervised", split={"policy": "holdout"})) > 0.94


def test_a_model_of_an_earlier_release_keeps_its_features_of_dates_and_times(table):
    stored = [
        {"column": {"name": "day", "kind": "date"}, "mean": 1, "scale": 2},
        {"column": {"name": "shift", "kind": "category", "categories": ["8:00", "4:30 PM"]}},
    ]
    new = table("day,shift", "1970-01-03,4:30 PM", "1970-01-02,8:00", "1970-01-02,9:00")
    features = encode_columns(list(map(ColumnCoding.model_validate, stored)), new, np.arange(3))
    assert features.tolist() == [[2, 0, 1], [0, 1, 0], [0, 0, 0]]


def test_dates_that_a_model_learnt_as_categories_still_match(table):
    days = ["Monday, January 1, 2024", "Friday, January 5, 2024"]
    coding = ColumnCoding(column=Column(name="day", kind="category", categories=days))
    new = table("day;x", f"{days[1]};1", f"{days[0]};2")
    assert (new.columns[0].kind, encode_columns([coding], new, np.arange(2)).tolist()) == ("date", [[0, 1], [1, 0]])


def test_many_columns_of_many_categories_give_a_bounded_array():
    names, rows = list(map(str, range(100))), 190_000
    columns = tuple(Column(name=name, kind="category", categories=names) for name in names)
    wide = Table(columns, np.broadcast_to(np.arange(rows)[:, None] % 100.0, (rows, 100)))
    features = encode_columns(fit_columns(wide, np.arange(1000)), wide, np.arange(1000))
    assert features[0].nbytes * rows < 2**30
    assert (features.sum(1) == 100).all()
