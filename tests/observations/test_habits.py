import math
from collections import Counter
from itertools import groupby

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from forewarn.durations import SECOND
from forewarn.observations.decoded import Decoded
from forewarn.observations.fields import Fields
from forewarn.observations.habits import Habits
from forewarn.replaying import replay
from forewarnd.shard import Shard
from forewarnd.sources.base import Poll
from tests.timelines import batch_of, chain, model_of, stored

CHATTER, FLAG, COUNTER = (Fields.parse(each) for each in ({"chatter": "3s"}, {"flags": "v"}, {"counters": "v"}))
LOGS = st.lists(
    st.tuples(
        st.integers(0, 20),
        st.sampled_from("pq"),
        st.sampled_from(["A", "A.cleared", "B", ""]),
        st.sampled_from([0, 1, 4, math.nan]),
    )
).map(lambda rows: sorted(rows, key=lambda row: row[0]))


def events_of(batch):
    return Counter(
        (time / SECOND, batch.entities[own], batch.events[event])
        for time, own, event in zip(batch.time, batch.entity, batch.event, strict=True)
        if event >= 0
    )


def samples_of(rows, entity):
    own = [row for row in rows if row[1] == entity and not math.isnan(row[3])]
    return [(time, np.mean([row[3] for row in instant])) for time, instant in groupby(own, lambda row: row[0])]


def test_an_alarm_that_keeps_coming_and_going_is_one_raise_and_one_clear():
    log = batch_of("A@0 A.cleared@1 A@2 A.cleared@4 A@7 A.cleared@8 A@20")
    assert sorted(events_of(Habits(CHATTER).apply(log))) == [(0, "p1", "A"), (11, "p1", "A.cleared"), (20, "p1", "A")]


@given(LOGS)
def test_chatter_is_collapsed_as_the_obvious_loop_would(rows):
    expected = Counter()
    for entity, alarm in ((entity, alarm) for entity in "pq" for alarm in "AB"):
        own = sorted((time, event) for time, of, event, _ in rows if of == entity and event[:1] == alarm)
        for place, (time, event) in enumerate(own):
            if event == alarm and (not place or time - own[place - 1][0] > 3):
                expected[time, entity, event] += 1
            if event != alarm and (place + 1 == len(own) or own[place + 1][0] - time > 3):
                expected[time + 3, entity, event] += 1
    assert events_of(Habits(CHATTER).apply(batch_of(rows), 99 * SECOND)) == expected


@given(LOGS)
def test_flags_and_counters_are_read_as_the_obvious_loop_would(rows):
    edges, rates = Counter(), []
    for entity in "pq":
        samples = samples_of(rows, entity)
        for (before, old), (time, value) in zip([(None, 0), *samples], samples, strict=False):
            edges.update([(time, entity, "v" if value else "v.cleared")] * (bool(value) != bool(old)))
            rates += [(value - old) / (time - before)] if before is not None and value >= old else []
    assert events_of(Habits(FLAG).apply(batch_of(rows))) == edges + events_of(batch_of(rows))
    found = Habits(COUNTER).apply(batch_of(rows)).readings.get("v.rate", np.empty(0))
    assert np.allclose(np.sort(found[~np.isnan(found)]), sorted(rates))


@given(LOGS, st.sampled_from([{"flags": "v"}, {"counters": "v"}]), st.randoms())
def test_a_shard_matches_what_replay_does_whatever_the_order_the_polls_and_the_restarts(rows, habit, random):
    fields = Fields.parse(habit | {"chatter": "2s"})
    events = ["A", "A.cleared", "v", "v.cleared", "v.rate above 1"]
    model = model_of(
        *(chain(event, name=event, hold="1s") for event in events), signals=[{"reading": "v.rate", "above": 1}]
    )
    rows = [*rows, (30, "p", "end", math.nan)]
    expected = [line for each in replay(Habits(fields).apply(batch_of(rows)), model) for line in each.alert_lines()]
    arriving, lines, state = sorted(rows, key=lambda row: row[0] + random.uniform(0, 3)), [], None
    while arriving:
        shard, count = Shard(model, 3 * SECOND, 0, state, fields=fields), random.randint(1, 4)
        batch, arriving = batch_of(arriving[:count]), arriving[count:]
        poll = Poll({"in": True}, Decoded(batch, np.arange(len(batch)), {}), {"in": len(batch)}, finished=not arriving)
        lines += shard.take(poll, 10**12, 0).lines
        state = stored(shard.state())
    assert lines == expected
