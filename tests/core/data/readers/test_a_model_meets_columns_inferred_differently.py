import numpy as np
import pytest

from core.errors import BadData
from core.features.columns import encode_columns, fit_columns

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
