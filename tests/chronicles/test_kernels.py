import math
from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom

from forewarn.chronicles.candidates import Contest, Examples
from forewarn.chronicles.chronicle import presence
from forewarn.chronicles.intervals import Aim, Selection, exact_edge, rough_interval
from forewarn.chronicles.multisets import Multisets, pack
from forewarn.chronicles.occurrences import Index, Occurrences, list_occurrences
from forewarn.durations import SECOND
from forewarn.labelled.cases import Cases
from forewarn.labelled.chance import surprise
from tests.reference import chronicles as reference
from tests.timelines import batch_of

timed_cases = st.lists(
    st.lists(st.tuples(st.integers(0, 9), st.sampled_from("ABC")), min_size=1, max_size=9), min_size=1, max_size=5
)
values = st.lists(st.lists(st.sampled_from([*range(-4, 5), math.nan]), max_size=3), min_size=1, max_size=8)


def cases_of(cases):
    rows = [(time, f"{number:04}", name, math.nan) for number, case in enumerate(cases) for time, name in case]
    return Cases.of(batch_of(rows).in_time_order())


def listed(cases, multiset):
    given = cases_of(cases)
    names = sorted(given.events)
    index = Index.of(given, np.array(list(map(given.events.index, names))))
    found = Occurrences.room_for(len(cases), len(multiset))
    within = list_occurrences(index, np.array(list(map(names.index, multiset))), np.arange(len(cases)), found)
    case, times = found.case[: found.filled[0]], index.values[0][found.events[:, : found.filled[0]]].T / SECOND
    return within / SECOND, [sorted(map(tuple, times[case == at] + min(own)[0])) for at, own in enumerate(cases)]


@given(timed_cases, st.data())
def test_every_occurrence_is_listed_once(cases, data):
    names = sorted({name for case in cases for _, name in case})
    multiset = sorted(data.draw(st.lists(st.sampled_from(names), min_size=1, max_size=4)))
    assert listed(cases, multiset) == (math.inf, [reference.occurrence_times(case, multiset, 9) for case in cases])


@pytest.mark.parametrize("multiset", ["AB", "AAB", "ABB"])
def test_with_many_repeats_the_closest_occurrences_are_listed(multiset):
    random = np.random.default_rng(0)
    cases = [list(zip(random.integers(2000, size=50).tolist(), "AB" * 25, strict=True)) for _ in range(40)]
    within, found = listed(cases, multiset)
    assert 0 < within < 2000
    assert found == [reference.occurrence_times(case, multiset, within) for case in cases]


def test_a_flood_in_one_instant_is_cut_short():
    within, found = listed([[(0, "A")] * 300] * 40, "AAAA")
    assert within == 0
    assert all(0 < len(each) < 200 for each in found)


@given(st.lists(st.text("ABCD", max_size=7), min_size=1, max_size=70), st.integers(1, 5))
def test_the_frequent_multisets_are_found(cases, least):
    counts = np.array([[case.count(name) for case in [*cases, "AAABBBCCCDDD"]] for name in "ABCD"])
    multisets, found = Multisets(counts, np.arange(len(cases) + 1) < len(cases), least, 3), np.empty((1, 0), np.int64)
    for size in (1, 2, 3):
        found, is_all = multisets.extend(found, 1000)
        assert is_all
        assert sorted(tuple("ABCD"[name] for name in row) for row in found) == sorted(
            reference.frequent_multisets(cases, size, least)
        )


def selection_of(members, others):
    rows = [(case, value) for case, own in enumerate(members + others) for value in own]
    picked, counts = Selection.room_for(len(rows), len(members + others)), np.arange(len(members + others) + 1)
    picked.case[:], picked.value[:] = [case for case, _ in rows], [value for _, value in rows]
    picked.sizes[:2] = sum(map(len, members)), len(rows)
    return picked, Aim(len(members), len(others), 1, 1.0, counts * np.log(counts.clip(1)))


@given(values, values)
def test_an_interval_is_scored_by_cases_and_not_by_occurrences(members, others):
    score, low, high = rough_interval(*selection_of(members, others), 0.0)
    assert score == pytest.approx(reference.evidence(members, others, low, high), abs=1e-9)
    edges = sorted({value for case in members for value in case if not math.isnan(value)})
    ends = dict(zip(edges, [*(edge - 0.5 for edge in edges[1:]), *edges[-1:]], strict=True))
    scores = [
        reference.evidence(members, others, low, ends[high]) for low, high in combinations_with_replacement(edges, 2)
    ]
    assert score == pytest.approx(max(scores, default=0), abs=1e-9)


@given(values, values, st.sampled_from([1.0, -1.0]))
def test_an_open_edge_moves_to_the_best_of_the_members_values(members, others, sign):
    edge = exact_edge(*selection_of(members, others), sign, -sign * math.inf, sign * math.inf, False)
    edges = [sign * math.inf, *(value for case in members for value in case if not math.isnan(value))]
    scores = [reference.evidence(members, others, *sorted((-sign * math.inf, each))) for each in [edge, *edges]]
    assert scores[0] == pytest.approx(max(scores), abs=1e-9)


def test_a_straggler_is_left_out_but_a_second_cluster_is_not():
    def upper(extra):
        members = [[value] for value in [*range(10, 21)] * 4 + extra]
        return exact_edge(*selection_of(members + [[]] * 9, [[100]] * 200), 1.0, 10.0, math.inf, False)

    assert (upper([35]), upper([35] * 8)) == (20, 35)


@given(st.integers(0, 1 << 30), st.booleans())
def test_the_learner_and_the_recogniser_agree_on_who_holds_a_box(seed, exact):
    random = np.random.default_rng(seed)
    rows = [
        (
            time * (1 + (case < 20)),
            f"{case:02}",
            random.choice(list("AB")),
            random.choice([math.nan, 0.1, 0.3, case // 9]),
        )
        for case in range(40)
        for time in random.choice(30, 5, replace=False)
    ]
    cases = Cases.of(batch_of(rows).in_time_order())
    contest = Contest(Examples(cases, np.arange(40) // 20, np.array([3, 3])), 0, 2, 0.0, lambda *_: None)
    pool = contest.search(range(2, 4), 1000, exact)
    assert pool.bound_counts.any()
    assert (pack(presence(contest.chronicles(pool), cases)) == pool.held).all()


@given(st.integers(1, 300), st.integers(1, 300), st.data())
def test_surprise_is_fishers_test(members, others, data):
    inside, outside = data.draw(st.integers(0, members)), data.draw(st.integers(0, others))
    expected = -hypergeom.logsf(inside - 1, members + others, members, inside + outside)
    found = surprise(np.array([inside]), np.array([outside]), members, others)[0]
    assert found == pytest.approx(expected * (inside * others > outside * members), abs=1e-6)
