"""Lost observations are no evidence that nothing happened."""

import numpy as np
import pytest

from forewarn.durations import MINUTE, SECOND
from forewarn.engine import Engine
from forewarn.patterns.model import Model
from forewarn.swapping import swapped, understudy
from tests.sequences.test_window import planted, steady
from tests.test_engine import counts_of, feed
from tests.timelines import batch_of, chain, model_of

WITHOUT_B = chain("A", require=[{"event": "B", "last": "10s", "at_most": 0}])


def with_a_gap(model, before):
    """Its clock is at 20 s, and what came from then until 50 s is lost."""
    engine = Engine(model)
    feed(engine, before, now=20)
    engine.note_gap(50 * SECOND)
    return engine


@pytest.mark.parametrize(
    "carried",
    [
        lambda engine: engine,
        lambda engine: Engine.restore(engine.plan.model, engine.state()),
        lambda engine: swapped(engine, understudy(model_of(WITHOUT_B), [batch_of("x@0")], 0, engine.now)),
    ],
    ids=["as it is", "restored", "swapped"],
)
def test_an_absence_must_lie_wholly_after_the_gap(carried):
    engine = carried(with_a_gap(model_of(WITHOUT_B), "x@0"))
    engine.note_gap(30 * SECOND)
    assert feed(engine, "A@50 A@59.999999 A@60", now=70)[0] == "firing@60"


@pytest.mark.parametrize(
    ("signal", "before", "after", "story"),
    [
        ({"stuck": "10s"}, "@15=1", "@50=1 @59=1 @60=1", "firing@60"),
        ({"stuck": "10s"}, "@0=1 @15=1", "@50=1 @60=1 @61=2", "expired@61"),
        ({"silent": "10s"}, "@15=1", "@55=1", "firing@65"),
        ({"silent": "10s"}, "@15=1", "", "firing@60"),
        ({"above": 5, "delay": "10s"}, "@15=9", "@52=1", ""),
        ({"above": 5, "delay": "10s"}, "@15=9", "@52=9", "firing@60"),
    ],
)
def test_a_signal_counts_its_time_from_the_end_of_the_gap(signal, before, after, story):
    model = model_of(chain("S", until="S.cleared"), signals=[{"reading": "v", "event": "S", **signal}])
    assert feed(with_a_gap(model, before), after, now=70)[0] == story


def test_no_transition_crosses_the_gap():
    engine = with_a_gap(Model(), "A@0 B@21")
    feed(engine, "C@50 D@51", now=60)
    assert set(counts_of(engine)) == {("A", "B"), ("C", "D")}


@pytest.mark.parametrize("is_noted", [False, True])
def test_a_sequence_does_not_emerge_against_a_past_that_was_lost(is_noted):
    log, engine = planted(steady(3, 16), 12, "XYZ"), Engine(Model.parse({"sequences": {"window": "1m"}}))
    engine.accept(log[~np.isin(log.time // MINUTE, range(5, 12))])
    engine.advance(5 * MINUTE)
    if is_noted:
        engine.note_gap(12 * MINUTE)
    engine.advance(16 * MINUTE)
    assert bool(engine.derivation.window.emergences) != is_noted
