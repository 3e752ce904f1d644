"""What a frame becomes on its way to the server."""

import uuid
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fewlabel import Invalid, frames

NOON, ID = datetime(2024, 1, 31, 12), uuid.UUID(int=1)


@pytest.fixture
def sent(tmp_path):
    def send(frame, **options):
        options, _ = frames.write(frame, tmp_path / "frame", options)
        return pl.read_parquet(tmp_path / "frame"), options

    return send


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        (pd.Series([2**62 + 1, None], dtype="Int64"), [2**62 + 1, None]),
        (pd.Series([2**63 + 1, 0], dtype="uint64"), [2**63 + 1, 0]),
        (pd.Series([0.1, np.nan]), [0.1, None]),
        (pd.Series([0.5, np.nan], dtype="float16"), [0.5, None]),
        (pd.Series([0.1, None], dtype="Float64"), [0.1, None]),
        (pd.Series([True, None], dtype="boolean"), [True, None]),
        (pd.Series(["007", None]), ["007", None]),
        (pd.Series(["NA", pd.NA], dtype="string"), ["NA", None]),
        (pd.Series(["007", None, "7"], dtype="category"), ["007", None, "7"]),
        (pd.Series([3, None, 1], dtype="category"), ["3", None, "1"]),
        (pd.Series([3.0, np.nan, 0.5], dtype="category"), ["3", None, "0.5"]),
        (pd.Series([None, None], dtype="category"), [None, None]),
        (pd.Series(pd.cut([1, 9], [0, 5, 10])), ["(0, 5]", "(5, 10]"]),
        (pd.Series([NOON, None], dtype="datetime64[s]"), [NOON, None]),
        (pd.Series([NOON, None]).dt.tz_localize("Asia/Seoul"), [NOON, None]),
        (pd.Series([timedelta(hours=1), None]), [timedelta(hours=1), None]),
        (pd.Series([date(2024, 1, 31), None]), [date(2024, 1, 31), None]),
        (pd.Series([Decimal("1.25"), Decimal("10.5")]), [Decimal("1.25"), Decimal("10.5")]),
        (pd.Series([1, "007", 2.5, np.nan]), ["1", "007", "2.5", None]),
        (pd.Series([ID, None]), [str(ID), None]),
        (pd.Series([10**40, 1]), [str(10**40), "1"]),
        (pd.Series([[1, 2], [3]]), [[1, 2], [3]]),
        (pd.Series([None, None]), [None, None]),
    ],
    ids=lambda value: str(getattr(value, "dtype", "")),
)
def test_a_pandas_column_keeps_its_values(sent, column, cells):
    found = sent(column.to_frame("x"))[0]["x"].to_list()
    assert [(type(cell), cell) for cell in found] == [(type(cell), cell) for cell in cells]


def test_an_index_gives_the_ids_or_is_left_out(sent):
    frame = pd.DataFrame({"sku": ["a", "b"], "shop": ["x", "x"], 0: [1, 2]})
    assert sent(frame.set_index("sku"))[0].to_dict(as_series=False) == {
        "shop": ["x", "x"],
        "0": [1, 2],
        "id": ["a", "b"],
    }
    assert sent(frame.set_index("shop"))[0].columns == ["sku", "0"]
    assert sent(frame)[0].columns == ["sku", "shop", "0"]
    assert sent(frame[::-1], id_column="sku")[0].columns == ["sku", "shop", "0"]
    assert sent(frame.set_index(["sku", "shop"]), group_column="shop")[0].columns == ["0", "shop"]
    assert sent(frame.set_index(pd.Index([7, 8], name="row")), group_column="shop")[0]["id"].to_list() == [7, 8]
    assert sent(frame[::-1], ignore_columns="-1")[1]["ignore_columns"] == [0]


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "several columns named 'a'"),
        (pd.DataFrame({"a": []}), "no rows"),
        (pl.DataFrame(), "no rows"),
        (np.ones((2, 2)), "not a ndarray"),
    ],
)
def test_what_is_no_table_is_refused(sent, frame, reason):
    with pytest.raises(Invalid, match=reason):
        sent(frame)


@pytest.mark.parametrize("texts", [["1", "cat"], ["1", "01"], ["1", "300"]])
def test_labels_that_no_longer_fit_the_uploaded_type_come_back_as_text(texts):
    csv = "\n".join(["label", *texts]).encode()
    assert frames.read(csv, frames.Origin("polars", label_type=pl.Int8()), False)["label"].to_list() == texts
