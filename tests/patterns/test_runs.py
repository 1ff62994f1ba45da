import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from forewarn import InputError
from forewarn.durations import DAY, SECOND
from forewarn.engine import Engine
from forewarn.explanation import explain
from forewarn.learning.backtesting import backtest
from tests.reference.sequences import is_inside
from tests.strategies import logs
from tests.timelines import alert_lines, alert_story, batch_of, chain, match_lines, match_times, model_of, second

RUNS = {"ends": {"good": "good", "scrap": "bad"}}
DOOMED = model_of(chain("A", "B", delay=("1s", None), scope="run", predicts={"event": "scrap"}), runs=RUNS)


def test_an_occurrence_lies_inside_one_run_however_long():
    assert match_times(DOOMED, "A@0 good@1 B@2") == []
    assert match_times(DOOMED, "A@0 good@0 B@2") == []
    assert match_times(DOOMED, "A@0 B@2 good@2") == [2]
    days = DAY // SECOND
    assert match_times(DOOMED, f"A@0 x@{25 * days} B@{50 * days}") == [50 * days]


def test_the_predicted_end_confirms_and_any_other_expires():
    log = "A@0 B@1 scrap@5 A@6 B@7 scrap@8 A@9 B@10 good@11"
    assert alert_story(DOOMED, log) == "firing@1 confirmed@5 firing@7 confirmed@8 firing@10 expired@11"
    assert alert_lines(DOOMED, log)[0]["expected"] == ["1970-01-01T00:00:01Z", None]


def test_a_warning_in_a_good_run_is_no_hit_for_the_next_bad_one():
    [result] = backtest(batch_of("A@0 B@1 good@2 scrap@5 A@6 B@7 scrap@8 A@9 B@10"), DOOMED)
    assert (result.score.hits, result.score.episodes, result.score.onsets) == (1, 3, 2)


def test_a_finished_runs_events_are_dropped():
    engine = Engine(DOOMED)
    engine.accept(batch_of(" ".join(f"A@{time} good@{time}.5" for time in range(500))))
    engine.advance(DAY)
    assert len(engine.state()["recogniser"]["tracks"]["events"]) == 1


def test_a_pattern_that_only_its_run_bounds_needs_runs():
    with pytest.raises(InputError, match="where runs end"):
        model_of(chain("A", "B", delay=("0s", None), scope="run"))


def scored(weights, at_least, ends):
    score = {"event": "high", "at_least": at_least, "weights": [{"sequence": each, "weight": w} for each, w in weights]}
    return model_of(
        chain("high", scope="run", predicts={"event": next(iter(ends))}), runs={"ends": ends}, scores=[score]
    )


itemsets = st.sampled_from([["A"], ["A"], ["B"], ["C"], ["A", "B"]])
terms = st.tuples(st.lists(itemsets, min_size=1, max_size=3), st.integers(-1, 3))


@given(st.lists(terms, min_size=1, max_size=5), st.integers(1, 4), logs(least=15, most=40))
def test_a_score_fires_once_in_a_run_when_its_weights_first_add_up(weights, at_least, rows):
    assume(sum(max(weight, 0) for _, weight in weights) >= at_least)
    expected = []
    for entity in ("p1", "p2"):
        run, has_fired = [], False
        for time in sorted({row[0] for row in rows if row[1] == entity}):
            run.append({row[2] for row in rows if row[:2] == (time, entity)})
            if not has_fired and sum(weight for sequence, weight in weights if is_inside(sequence, run)) >= at_least:
                expected.append((time, entity))
                has_fired = True
            if "D" in run[-1]:
                run, has_fired = [], False
    lines = match_lines(scored(weights, at_least, {"D": "bad"}), rows)
    assert [(second(line["time"]), line["entity"]) for line in lines] == sorted(expected)


def test_a_run_that_scores_as_bad_raises_an_alert_before_it_ends():
    model = scored([(["A", "B"], 0.7), (["C"], 0.1), (["fix"], -1)], 0.8, {"scrap": "bad", "good": "good"})
    log = "A@0 B@1 C@2 scrap@9 fix@10 A@11 B@12 C@13 good@14"
    assert alert_story(model, log) == "firing@2 confirmed@9"
    assert explain(batch_of(log), model, "p1", 2 * SECOND)[0]["reason"].startswith("Matched now: 'high'")
    reason = explain(batch_of(log), model, "p1", 13 * SECOND)[0]["reason"]
    assert "has no 'high' in this run" in reason
    assert reason.endswith("scores -0.2, and fires at 0.8: 'A > B' +0.7, 'C' +0.1, 'fix' -1.")


@pytest.mark.parametrize(
    ("weights", "ends", "message"),
    [
        ([(["A"], 0.5)], {"D": "bad"}, "cannot fire"),
        ([(["high"], 1)], {"D": "bad"}, "part of"),
        ([(["A"], 1)], {"high": "bad"}, "end a run"),
    ],
)
def test_a_score_that_cannot_work_is_refused(weights, ends, message):
    with pytest.raises(InputError, match=message):
        scored(weights, 1, ends)
