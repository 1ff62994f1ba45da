import math

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forewarn.errors import InputError
from forewarn.observations.numbers import filled, holds_numbers, parse_flags, parse_readings

FAULT = "fault"


def plain(parsed):
    values, faults = parsed
    return [FAULT if row in faults else None if math.isnan(value) else value for row, value in enumerate(values)]


def read(cells, decimal=None, missing=(), others=()):
    columns = {"v": pa.array(cells)} | {f"other {place}": pa.array([cell]) for place, cell in enumerate(others)}
    return plain(parse_readings(columns, decimal, missing)["v"])


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1.234,5", "1.234", "1,234", "−2"], {}, [1234.5, 1234, 1.234, -2]),
        (["1,234.5", "1.234", "1,234", "1,234,567"], {}, [1234.5, 1.234, 1234, 1234567]),
        (["1 234,5", "1\u00a0234", "1\u202f234,5", " 1,5e3 "], {}, [1234.5, 1234, 1234.5, 1500]),
        (["1'234.5", "1\u2019234", "+.5"], {}, [1234.5, 1234, 0.5]),
        (["1,234", "5"], {}, [FAULT, 5]),
        (["1.234"], {}, [1.234]),
        (["0,123", "1,234"], {}, [0.123, 1.234]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["1.234", "1.5", "0.123"], {"decimal": ","}, [1234, FAULT, FAULT]),
        (["1,234"], {"others": ["2,5"]}, [1.234]),
        (["1,234"], {"others": ["2.5"]}, [1234]),
        (["1.234"], {"others": ["2,5"]}, [1234]),
        (["1.234"], {"others": ["2,5", "2.5"]}, [FAULT]),
        (["1.234", "2.5"], {"others": ["2,5"]}, [1.234, 2.5]),
        ([1.234], {"others": ["2,5"]}, [1.234]),
        (["1,5", "2,5", "3.5"], {}, [1.5, 2.5, FAULT]),
        (["1,5", "3.5"], {}, [FAULT, 3.5]),
        (["1.234"] * 10 + ["1,5"], {}, [1.234] * 10 + [FAULT]),
        (["1,234"] * 10 + ["1.5"], {}, [FAULT] * 10 + [1.5]),
        (["12 34", "1,23,4", "1.2.3", "1 234.567,8", "0x10", "-.", "1e"], {}, [FAULT] * 7),
        (["", None, " NA ", "#DIV/0!", "#VALUE!", "inf", "1e999"], {}, [None] * 7),
        (["-200", "-200,0", "2,5", "bad"], {"missing": ["-200", "BAD"]}, [None, None, 2.5, None]),
        (["-999.9", "-999,90", "1,5"], {"missing": ["-999.9"]}, [None, None, 1.5]),
        ([-200, 3], {"missing": ["-200,0"]}, [None, 3]),
        (pa.array([-999.9, 3], pa.float32()), {"missing": ["-999.9"]}, [None, 3]),
    ],
)
def test_readings(cells, options, expected):
    assert read(cells, **options) == expected


def test_a_fault_names_the_cell_and_the_way_out():
    _, faults = parse_readings({"oil": pa.array(["2.S", "1,234"])}, None, ())["oil"]
    assert faults[0] == "'2.S' in 'oil' is not a number such as 1234.5."
    assert "`decimal`" in faults[1]
    with pytest.raises(InputError, match="'v' is a column of list"):
        read([[1]])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "2", "x"], True),
        (["1", "x"], False),
        ([""] * 9000 + ["1"], True),
        (["192.168.100.200"], False),
        (["03.04.2026"], False),
        ([True], False),
        ([1], True),
        ([None], False),
    ],
)
def test_most_cells_decide_whether_a_column_holds_numbers(cells, expected):
    assert holds_numbers(pa.chunked_array([cells])) == expected


def test_flags():
    cells = ["0", "1", "TRUE", " off", "Yes", "0,0", "-2.5", "1,234", "-200", "", None, "open"]
    assert plain(parse_flags(pa.array(cells), ["-200"])) == [0, 1, 1, 0, 1, 0, 1, 1, None, None, None, FAULT]
    assert plain(parse_flags(pa.array([True, False, None]), ())) == [1, 0, None]


@given(
    st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=5),
    st.sampled_from([(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", " "), (",", "\u202f")]),
    st.integers(0, 5),
    st.lists(st.sampled_from(["x", "", "1..2", "1-2", "é,5"]), max_size=3),
)
def test_a_formatted_number_is_read_back_whatever_is_beside_it(numbers, marks, places, bad):
    cells = [f"{number:,.{places}f}".translate({ord("."): marks[0], ord(","): marks[1]}) for number in numbers]
    column = pa.array(["sliced off", *cells, *bad])[1:]
    expected = [float(f"{number:.{places}f}") for number in numbers]
    assert read(column, marks[0])[: len(cells)] == expected
    if places not in (0, 3):
        assert read(column)[: len(cells)] == expected


@given(st.lists(st.text(max_size=4) | st.sampled_from([" NA", "#ref!"]), min_size=1, max_size=4))
def test_filling_twice_changes_nothing(cells):
    once = filled(pa.array(cells))
    assert filled(once) == once
