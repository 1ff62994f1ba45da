"""Random models and logs, small and dense enough that ties, repeats and overlaps are the rule."""

import math

from hypothesis import strategies as st

from forewarn.errors import InputError
from tests.timelines import model_of

GROUPS = {"AB": ["A", "B"], "BC": ["[BC]"]}
RUNS = {"ends": {"C": "bad", "D": "good"}}

names = st.sampled_from(["A", "A", "B", "B", "C", "AB", "BC"])


def seconds(low, high):
    return st.integers(low, high).map("{}s".format)


def bounds(low, high, write=lambda value: value):
    def open_some(ends, is_open):
        return [None if opened else write(end) for end, opened in zip(sorted(ends), is_open, strict=True)]

    end, rarely = st.integers(low, high), st.sampled_from([False, False, False, True])
    return st.builds(open_some, st.tuples(end, end), st.tuples(rarely, rarely))


counts = st.builds(
    lambda event, span, limit: {"event": event, **span, **limit},
    names,
    st.fixed_dictionaries({"last": seconds(1, 12)}) | st.fixed_dictionaries({"since": names}),
    st.dictionaries(st.sampled_from(["at_least", "at_most"]), st.integers(0, 3), min_size=1),
)

endings = st.one_of(
    st.fixed_dictionaries({"hold": seconds(0, 6)}),
    st.fixed_dictionaries({"until": names}),
    st.fixed_dictionaries(
        {
            "predicts": st.fixed_dictionaries(
                {"event": st.sampled_from(["C", "BC"]), "after": st.tuples(seconds(0, 2), seconds(2, 8))}
            )
        }
    ),
)


def can_match(pattern):
    try:
        model_of(pattern, groups=GROUPS, runs=RUNS)
    except InputError:
        return False
    return True


@st.composite
def _patterns(draw, most_steps, conditions):
    steps = dict(zip("abcde", draw(st.lists(names, min_size=1, max_size=most_steps)), strict=False))
    pairs = [(one, other) for one in steps for other in steps if one != other]
    pattern = {"name": "any", "steps": steps, "within": draw(seconds(0, 20)), "constraints": []}
    for one, other in draw(st.lists(st.sampled_from(pairs), max_size=len(steps))) if pairs else ():
        change = draw(st.just({}) | st.just({}) | st.fixed_dictionaries({"v": bounds(-2, 3)}))
        delay = draw(bounds(-4, 8, "{}s".format))
        pattern["constraints"].append({"from": one, "to": other, "delay": delay, "change": change})
    if draw(st.sampled_from([False, False, True])):
        pattern |= {"scope": "run", "within": draw(st.sampled_from([None, pattern["within"]]))}
    if conditions:
        pattern["wait"] = draw(st.just("0s") | seconds(0, 5))
        pattern["require"] = draw(st.lists(counts, max_size=2))
        pattern["hours"] = draw(st.sampled_from([None, None, ["00:00:05", "00:00:15"], ["00:00:15", "00:00:05"]]))
    return pattern | draw(endings)


@st.composite
def models(draw, most_steps=3, conditions=True):
    patterns = draw(st.lists(_patterns(most_steps, conditions).filter(can_match), min_size=1, max_size=3))
    targets = draw(st.sampled_from([[], [{"event": "C", "horizon": "8s", "lead": "2s", "quiet": "3s"}]]))
    named = [pattern | {"name": name} for pattern, name in zip(patterns, "qpr", strict=False)]
    return model_of(*named, groups=GROUPS, runs=RUNS, targets=targets)


def logs(least=6, most=16, last_second=25, entities=("p1", "p1", "p1", "p2")):
    row = st.tuples(
        st.integers(0, last_second),
        st.sampled_from(entities),
        st.sampled_from(["A", "A", "B", "B", "C", "D", ""]),
        st.sampled_from([0.0, 1.0, 2.0, 4.0, math.nan]),
    )
    return st.lists(row, min_size=least, max_size=most)
