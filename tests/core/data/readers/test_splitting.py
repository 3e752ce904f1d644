import csv
import io

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from core.data.readers import splitting
from core.errors import BadData
from core.monitor import Monitor

PIECES = [",", ",", ",", "\n", "\n", "\r\n", "\r", '"', '""', '"a,b"', '"5"" nail"', " ", "1", "é", "#", "\ufeff"]


def split(text):
    blocks = splitting.Splitter(io.StringIO(text, newline=""), ",", spaced=False, done=0).blocks(Monitor())
    return [record for rows in blocks for record in rows.records(slice(None))]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), st.sampled_from([1, 5, 100]))
@example('a,"b\nc",d\n1,2,3\n', 1)
@example("x^2,y\n1,2\n", 100)
def test_any_text_splits_as_the_csv_module_splits_it_wherever_blocks_end(text, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitting, "_BLOCK_CHARACTERS", block)
        try:
            expected = [row or [""] for row in csv.reader(io.StringIO(text + "\n", newline=""), strict=True)]
        except csv.Error:
            with pytest.raises(BadData, match="cannot be read"):
                split(text + "\n")
        else:
            assert split(text + "\n") == list(enumerate(expected, 1))


def test_an_ordinary_file_is_not_split_row_by_row(monkeypatch):
    monkeypatch.delattr(csv, "reader")
    rows = [["Title"], [""], ["x", "label"], ["1,5", ""], ['5"', "b"]]
    assert split('Title\r\n\r\n"x","label"\r\n"1,5",\r\n"5""",b') == list(enumerate(rows, 1))
