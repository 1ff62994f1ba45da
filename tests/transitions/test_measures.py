from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forewarn.transitions.measures import Table, delay_bounds
from tests.reference import relations as reference


def table_of(*cells):
    return Table(*np.array(cells, float)[:, None])


@given(st.tuples(*[st.integers(0, 30)] * 4))
def test_measures_equal_their_definitions(cells):
    exact = [Fraction(cell, 7) for cell in cells]
    assert table_of(*exact).bjl()[0] == pytest.approx(reference.bjl(*exact), abs=1e-9)
    assert table_of(*exact).m()[0] == pytest.approx(reference.m_measure(*exact), abs=1e-6)


@pytest.mark.parametrize(("cells", "m"), [((5, 0, 0, 5), 1), ((2, 4, 3, 6), 0.5), ((0, 5, 5, 0), 0), ((0, 0, 0, 0), 0)])
def test_m_runs_from_never_through_independent_to_always(cells, m):
    assert table_of(*cells).m()[0] == pytest.approx(m)


@given(
    st.lists(st.tuples(st.integers(1, 40), st.integers(1, 5)), min_size=1, max_size=20),
    st.sampled_from(["typical", "range", "mean"]),
)
def test_delay_bounds_equal_their_definitions(seen, rule):
    delays, copies = np.array(seen).T
    assert delay_bounds(delays, copies, rule) == reference.delay_bounds(delays.repeat(copies).tolist(), rule)
