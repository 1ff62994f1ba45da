"""A pattern with `notify: false` keeps a score, and changes nothing else."""

import pandas as pd
from hypothesis import given

import forewarn
from forewarn.durations import SECOND
from forewarn.engine import Engine
from forewarn.learning.scorecards import Scorecards
from forewarnd.outbox.pager import Pager
from tests.strategies import logs
from tests.timelines import alert_lines, batch_of, chain, model_of, outcomes, stored, story

REAL = chain("A", name="real", predicts={"event": "C", "after": ["1s", "6s"]})
TRIED = chain("B", name="hunch", predicts={"event": "C", "after": ["1s", "6s"]})
SHADOW = TRIED | {"notify": False}


@given(logs(most=30))
def test_it_does_what_it_would_alone_and_leaves_the_real_alerts_as_they_were(rows):
    longer = SHADOW | {"name": "long", "predicts": {"event": "C", "after": ["0s", "30s"]}}
    lines = alert_lines(model_of(REAL, SHADOW, longer), rows, 99)
    assert [line for line in lines if "notify" not in line] == alert_lines(REAL, rows, 99)
    assert [line | {"id": ""} for line in lines if line["pattern"] == "hunch"] == [
        line | {"id": "", "notify": False} for line in alert_lines(TRIED, rows, 99)
    ]
    assert len({line["id"] for line in lines}) == len(lines) / 2


def test_it_is_scored_apart():
    model, log, cards = model_of(REAL, SHADOW), "B@0 C@3 B@20 A@20 x@40", Scorecards()
    for outcome in outcomes(model, log):
        cards.take(outcome, outcome.alert_lines())
    own, target = cards.patterns["hunch"], cards.targets["C"]
    assert (own.hits, own.false_alarms, target.hits, target.false_alarms, target.misses) == (1, 1, 0, 1, 1)
    frame = pd.DataFrame({"time": [0, 3, 20, 20, 40], "entity": "p1", "event": [*"BCBAx"]})
    assert forewarn.backtest(frame, model)[["hits", "warnings"]].to_numpy().tolist() == [[0, 1]]
    shadows = forewarn.backtest(frame, model, shadow=True)
    assert shadows[["pattern", "hits", "warnings"]].to_numpy().tolist() == [["hunch", 1, 2]]


def test_it_pages_nobody_and_is_not_withheld():
    engine, pager = Engine(model_of(SHADOW, chain("B", notify=False, until="C"))), Pager({}, 0, b"")
    engine.accept(batch_of("B@0"))
    outcome = engine.advance(0)
    assert (len(outcome.alert_lines()), outcome.ends(), outcome.notifying().alert_lines()) == (2, {}, [])
    assert pager.decide(outcome.alert_lines(), outcome.ends(), 0, 0) == []
    assert (pager.review(engine.open_alerts(), lambda _: False, 0, 0), pager.withheld) == ([], {})


def test_once_it_notifies_its_open_shadow_blocks_nothing_and_is_still_settled():
    engine = Engine(model_of(SHADOW))
    engine.accept(batch_of("B@0 B@2 C@4"))
    engine.advance(SECOND)
    lines = Engine.restore(model_of(TRIED), stored(engine.state())).advance(9 * SECOND).alert_lines()
    assert story(line for line in lines if "notify" in line) == "confirmed@4"
    assert story(line for line in lines if "notify" not in line) == "firing@2 confirmed@4"
