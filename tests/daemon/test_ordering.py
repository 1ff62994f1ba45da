"""Event time in the daemon, as timelines on a fake wall clock."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from forewarn.durations import DAY, MINUTE, SECOND
from forewarn.observations.batch import Batch
from forewarn.observations.decoded import Decoded
from forewarnd import shard
from forewarnd.shard import Shard
from forewarnd.sources.base import Poll
from tests.strategies import logs, models
from tests.timelines import alert_lines, batch_of, chain, model_of, story

WARNING = chain("A", predicts={"event": "F", "after": ["0s", "30s"]})


class Timeline:
    """Two partitions, x and y, with 5 s of lateness. By default the data is long past."""

    def __init__(self, model, wall=DAY):
        self.shard = Shard(model, 5 * SECOND, 5 * MINUTE)
        self.wall, self.lines, self.late, self.rejected = wall, [], 0, []

    def poll(self, x="", y="", unread="", after=0, finished=False):
        parts = {"x": batch_of(x), "y": batch_of(y)}
        batch = Batch.concatenate(list(parts.values()))
        caught_up = {} if unread is None else {name: name not in unread for name in parts}
        sizes = {name: len(part) for name, part in parts.items()}
        poll = Poll(caught_up, Decoded(batch, np.arange(len(batch)), {}), sizes, finished=finished)
        self.wall += after * SECOND
        _, lines, rejections, late, _ = self.shard.take(poll, self.wall, after * SECOND)
        self.lines += lines
        self.late += len(late)
        self.rejected += [why.reason for why in rejections.values()]
        return story(lines)


def test_disorder_within_the_lateness_is_put_right():
    timeline = Timeline(model_of(chain("A", "B")))
    assert timeline.poll("B@10 x@14") == ""
    assert timeline.poll("A@9 x@16") == "firing@10"


def test_a_backlog_is_not_mistaken_for_idleness():
    timeline = Timeline(model_of(WARNING))
    timeline.poll(x="A@0", unread="y")
    assert timeline.poll(x="x@100", unread="y", after=600) == ""
    assert timeline.poll(y="F@5") == "firing@0 confirmed@5"
    assert timeline.late == 0


def test_on_a_quiet_stream_the_clock_moves_by_wall_time_and_never_jumps_to_today():
    timeline = Timeline(model_of(WARNING))
    timeline.poll("A@0")
    assert [timeline.poll(after=seconds) for seconds in (4, 2, 28, 2)] == ["", "firing@0", "", "expired@30"]


def test_the_clock_stands_while_the_source_cannot_be_reached():
    timeline = Timeline(model_of(WARNING))
    timeline.poll("A@0 x@6")
    assert timeline.poll(unread=None, after=3600) == ""
    assert timeline.poll("F@20 x@30", after=1) == "confirmed@20"


def test_one_fast_clock_does_not_make_all_else_late():
    timeline = Timeline(model_of(chain("A", "B")), wall=0)
    timeline.poll("p2:X@86400 p3:X@240")
    timeline.poll("B@2", after=2)
    timeline.poll("A@1", after=1)
    assert timeline.poll(after=5) == "firing@2"
    assert (timeline.rejected, timeline.late) == (["future"], 0)


def test_an_entity_with_a_backlog_runs_on_its_own_time_until_it_goes_quiet():
    timeline = Timeline(model_of(WARNING))
    timeline.poll("p2:x@1000")
    assert timeline.poll("A@0 x@10", after=1) == "firing@0"
    assert timeline.poll("F@20 x@50 A@70", after=4) == "confirmed@20"
    assert timeline.poll("x@70", after=4) == ""
    assert timeline.poll(after=6) == "firing@70 expired@100"
    assert (timeline.poll("F@90"), timeline.late) == ("", 1)


def test_an_entity_that_catches_up_rejoins_the_clock_at_once():
    timeline = Timeline(model_of(WARNING))
    timeline.poll("p2:x@1000")
    timeline.poll("A@0")
    assert timeline.poll("x@999") == "firing@0 expired@30"


def test_a_partition_that_runs_ahead_is_paused_and_the_slowest_never(monkeypatch):
    monkeypatch.setattr(shard, "_WAITING_BEFORE_PAUSE", 1)
    timeline = Timeline(model_of(WARNING))
    timeline.poll(x="x@100 x@200", y="p2:x@10", unread="xy")
    assert timeline.shard.paused == {"x"}
    timeline.poll(y="p2:x@20", unread="x")
    assert timeline.shard.paused == set()


@given(models(), logs(least=10, most=25, last_second=60), st.randoms(use_true_random=False))
def test_however_partitions_are_read_the_lines_equal_the_replay(model, rows, random):
    unread = {"x": [], "y": []}
    for row in sorted(rows, key=lambda row: row[0] + random.uniform(0, 5)):
        unread[random.choice("xy")].append(row)
    timeline = Timeline(model)
    while any(unread.values()):
        name, count = random.choice([name for name in unread if unread[name]]), random.randint(1, 4)
        read, unread[name] = unread[name][:count], unread[name][count:]
        timeline.poll(
            **{name: read},
            unread=[name for name in unread if unread[name]],
            after=random.randint(0, 1) * any(unread.values()),
        )
        timeline.shard = Shard(model, 5 * SECOND, 5 * MINUTE, timeline.shard.state())
    timeline.poll(finished=True)
    assert (timeline.lines, timeline.late) == (alert_lines(model, rows), 0)


def test_a_fast_clock_does_not_carry_the_time_past_an_unread_backlog():
    timeline = Timeline(model_of(WARNING), wall=0)
    timeline.poll("A@0 p2:X@120")
    timeline.poll("x@1 x@2 p2:X@122 x@3", unread="x", after=600)
    assert timeline.poll("F@20") == "firing@0 confirmed@20"


def test_a_backlog_does_not_stop_the_clock_of_a_quiet_stream():
    timeline = Timeline(model_of(WARNING))
    timeline.poll("A@0")
    timeline.poll(after=30)
    timeline.poll("p2:x@1", after=1)
    assert timeline.poll(after=5) == "expired@30"
