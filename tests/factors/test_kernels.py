import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import forewarn
from forewarn.factors.bends import Bends, Curve, _grade_peaks
from forewarn.factors.counts import Anchors, Counts, count_by_time
from forewarn.signals.slopes import SLOPE_MEMORY, bend
from tests.reference import factors as reference

# Steps are powers of two, so that slopes are exact and a rate of just 1.5 is not left to rounding.
samples = st.lists(
    st.tuples(st.sampled_from([1, 2, 4]), st.integers(-4, 4), st.integers(-4, 4)), min_size=1, max_size=12
)
rates = st.sampled_from([0, 0.5, 1.5])


def columns_of(rows):
    steps, *values = map(list, zip(*rows, strict=True))
    return np.cumsum(steps).tolist(), *values


@st.composite
def anchored_grades(draw):
    grades = draw(st.lists(st.integers(-1, 3), min_size=2, max_size=20))
    cut = draw(st.integers(1, len(grades) - 1))
    entities = draw(st.lists(st.sampled_from([(0, cut), (cut, len(grades))]), min_size=1, max_size=6))
    return [(draw(st.integers(*bounds)), draw(st.integers(1, 3)), *bounds) for bounds in entities], grades


@given(samples, rates, st.sampled_from([0, 0.77, 3.1]))
def test_the_live_signal_and_the_miner_see_the_bends_of_the_definition(rows, rate, least):
    times, values, _ = columns_of(rows)
    expected, intervals = reference.bends(times, values, rate), np.diff(times, prepend=math.nan)
    memory = np.full(SLOPE_MEMORY, math.nan)
    live = [
        bend(memory, 0, step, float(value), float(rate), float(least))
        for step, value in zip(intervals, values, strict=True)
    ]
    assert live == [-1, -1][: len(rows)] + [way if size > least else -1 for way, size in expected]
    sizes, ways = Curve(np.arange(len(rows)), intervals, np.array(values, float), 0).measure(float(rate))
    assert ways[1:-1].tolist() == [way for way, _ in expected]
    assert sizes[1:-1] == pytest.approx([size for _, size in expected])
    assert np.isnan(sizes[[0, -1]]).all()


@given(st.lists(st.sampled_from([math.nan, 0.0, 1.0, 2.0, 3.0, 4.0]), max_size=12), st.sampled_from([0.75, 1.0]))
def test_peaks_are_graded(sizes, later_wins):
    bends = Bends(*np.full((2, len(sizes)), -1, np.int8))
    _grade_peaks(np.array(sizes), bends.ways, np.array([0.0, 2.0]), later_wins, np.arange(len(sizes)), bends)
    assert bends.grades.tolist() == reference.peak_grades(sizes, [0, 2], later_wins)


@given(anchored_grades())
def test_counts_at_each_lag(case):
    anchors, grades = case
    counts = Counts.around(Anchors(*np.array(anchors).T.copy()), np.array(grades, np.int8), 3, 3)
    for own, level, at in np.ndindex(3, 3, 7):
        assert counts.at(own, level, at) == pytest.approx(
            reference.counts(anchors, grades, 3, own + 1, level + 1, at - 3)
        )


@given(anchored_grades(), st.lists(st.integers(1, 3), min_size=20, max_size=20))
def test_counts_by_time(case, steps):
    (anchors, grades), ticks, counts = case, np.cumsum(steps, dtype=float), np.zeros((2, 9))
    count_by_time(Anchors(*np.array(anchors).T.copy()), np.array(grades, np.int8), 2, ticks, *counts)
    assert counts.T.tolist() == [
        list(reference.counts_by_time(anchors, grades, 2, ticks, 4, lag)) for lag in range(-4, 5)
    ]


@given(st.lists(samples, min_size=1, max_size=3), rates, st.booleans())
def test_the_bare_rule_is_the_papers(entities, rate, directed):
    entities = list(map(columns_of, entities))
    # 2**20 microseconds is a time that seconds cannot give exactly, so these are datetimes.
    rows = [(name, time << 20, y, x) for name, each in enumerate(entities) for time, y, x in zip(*each, strict=True)]
    log = pd.DataFrame(rows, columns=["entity", "time", "y", "x"])
    log["time"] = pd.to_datetime(log["time"], unit="us")
    found = forewarn.mine_factors(log, "y", bare=True, rate=rate, directed=directed)
    ways = {"accelerating": 1, "decelerating": 0} if directed else {"any": None}
    expected = {(role, name) for name, way in ways.items() for role in reference.paper_roles(entities, rate, way)}
    assert set(zip(found["role"], found["direction"], strict=True)) == expected
