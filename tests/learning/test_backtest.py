from hypothesis import given
from hypothesis import strategies as st

from forewarn.durations import SECOND
from forewarn.learning.backtesting import backtest
from tests.reference import scoring as reference
from tests.strategies import logs
from tests.timelines import alert_lines, batch_of, chain, model_of, second


@given(logs(least=15, most=50, last_second=80), st.integers(0, 40), st.integers(2, 12))
def test_the_backtest_scores_the_replays_warnings_by_the_definition(rows, start, lasts):
    target = {"event": "C", "horizon": "8s", "lead": "2s", "quiet": "4s"}
    model = model_of(chain("A", predicts={"event": "C", "after": ["0s", f"{lasts}s"]}), targets=[target])
    openings = [
        (line["entity"], second(line["time"])) for line in alert_lines(model, rows) if line["status"] == "firing"
    ]
    warnings, onsets = (
        [each for each in all if each[1] >= start] for all in (openings, reference.onsets(rows, "C", 4))
    )
    [result] = backtest(batch_of(rows), model, start * SECOND)
    assert (result.score.episodes, result.score.hits) == reference.score(warnings, onsets, horizon=8, lead=2)
    assert result.score.onsets == len(onsets)


def test_rates_lead_times_and_false_alarms():
    model = model_of(chain("A", predicts={"event": "F", "after": ["1s", "60s"]}))
    [result] = backtest(batch_of("A@0 F@30 A@1000 A@2000 F@43200"), model)
    assert (result.score.precision, result.score.recall, result.score.f1) == (1 / 3, 1 / 2, 2 / 5)
    assert (result.score.notices.tolist(), result.false_alarms_a_day) == ([30 * SECOND], 4)
