"""A warning that is acted on counts neither for nor against."""

import numpy as np
import pandas as pd
import pytest

import forewarn
from forewarn.api.inputs import read
from forewarn.learning.backtesting import backtest
from forewarn.learning.challenge import challenge
from forewarn.learning.scorecards import Scorecards
from forewarn.patterns.combining import still_wanted
from forewarn.patterns.model import Learned, Model, Wish, averting_event
from forewarnd.config import Config
from tests.timelines import alert_story, batch_of, chain, model_of, outcomes

START, DAY = 1_700_000_000, 86_400
SPANS = {"horizon": "10m", "lead": "10s"}
TARGET = {"event": "F", "horizon": "60s", "quiet": "0s", "averted_by": "fix"}
MODEL = model_of(chain("A", predicts={"event": "F"}), targets=[TARGET], groups={"fix": ["fix.*"]})


@pytest.mark.parametrize(
    ("log", "expected", "hits_episodes_averted"),
    [
        ("A@0 fix.seal@5 F@9", "firing@0 averted@5", (0, 0, 1)),
        ("A@0 fix@5 A@6 F@9", "firing@0 averted@5 firing@6 confirmed@9", (1, 1, 1)),
        ("A@0 fix@9 F@9", "firing@0 confirmed@9", (1, 1, 0)),
        ("A@0 fix@60", "firing@0 averted@60", (0, 0, 1)),
        ("fix@0 A@1 p2:fix@5 fix@62", "firing@1 expired@61", (0, 1, 0)),
        ([(0, "p1", "A", 0), (5, "p1", averting_event("F"), 0)], "firing@0 averted@5", (0, 0, 1)),
    ],
)
def test_lines_backtest_and_scorecards_agree(log, expected, hits_episodes_averted):
    assert alert_story(MODEL, log) == expected
    score, cards = backtest(batch_of(log), MODEL)[0].score, Scorecards()
    assert (score.hits, score.episodes, score.averted) == hits_episodes_averted
    for outcome in outcomes(MODEL, log):
        cards.take(outcome, outcome.alert_lines())
    assert (cards.patterns["chain"].hits, cards.targets["F"].false_alarms) == (score.hits, score.episodes - score.hits)


def plant(days, acted_on, action="fix", start=START):
    """F follows nine in ten of A, unless somebody acts. B and C are noise."""
    random, rows = np.random.default_rng(start), []
    for event in "ABC":
        for time in random.integers(start, start + days * DAY, 20 * days).tolist():
            rows.append((time, entity := f"p{random.integers(5)}", event))
            if event == "A" and random.random() < acted_on:
                rows.append((time + int(random.integers(5, 55)), entity, action))
            elif event == "A" and random.random() < 0.9:
                rows.append((time + int(random.integers(60, 300)), entity, "F"))
    return pd.DataFrame(rows, columns=["time", "entity", "event"]).sort_values("time", ignore_index=True)


@pytest.mark.parametrize(("action", "averted_by"), [("fix", ["fix"]), (averting_event("F"), [])])
def test_a_pattern_survives_when_four_in_five_of_its_failures_are_averted(action, averted_by):
    wish = Wish.parse({"event": "F", "averted_by": averted_by} | SPANS)
    before, after = plant(20, 0), plant(40, 0.8, action, START + 20 * DAY)
    active = challenge(read(before, {}, Model()), [wish], Model(), Learned(Model(), {})).learned
    then, now, unaware = (
        forewarn.backtest(log, active.model).iloc[0] for log in (before, after, after[after.event != action])
    )
    print(then.precision, now.precision, now.averted, now.warnings, unaware.precision)
    assert now.precision == pytest.approx(then.precision, abs=0.06)
    assert now.averted > 3 * now.warnings
    assert unaware.precision < 0.25

    [pattern] = forewarn.learn(after, "F", averted_by=averted_by, **SPANS).patterns
    assert (pattern.events, pattern.record.probability > 0.8) == (["A"], True)
    assert challenge(read(pd.concat([before, after]), {}, Model()), [wish], Model(), active).learned is None


def test_an_averting_event_is_no_precursor_even_if_it_never_works():
    log = plant(20, 0).replace("A", "fix")
    assert forewarn.learn(log, "F", **SPANS).patterns
    assert not forewarn.learn(log, "F", averted_by="fix", **SPANS).patterns


def test_the_configuration_gives_it_to_written_and_learned_targets(tmp_path):
    MODEL.save(tmp_path / "model.yaml")
    wish = {"event": "F", "averted_by": "stop"}
    config = Config.parse({"source": {"file": {"path": "in"}}, "model": tmp_path / "model.yaml", "targets": [wish]})
    for model in (config.load_model(), still_wanted(MODEL.model_copy(), [Wish.parse(wish)], MODEL)):
        assert alert_story(model, "A@0 stop@5") == "firing@0 averted@5"
