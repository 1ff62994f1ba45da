import numpy as np
import pandas as pd
import pytest

import forewarn
from forewarn import InputError, Model
from tests.daemon.processes import forewarn as command
from tests.daemon.processes import lines_in


@pytest.fixture
def random():
    return np.random.default_rng(0)


def table(**readings):
    return pd.DataFrame(readings).assign(time=lambda log: 60 * log.index, entity="p")


def counts(log, **options):
    return forewarn.mine_signals(log, **options).groupby("kind")["count"].sum().to_dict()


def modes(random, length=3_000):
    mode = np.arange(length) // 100 % 3
    return {"speed": 500 * mode + random.normal(0, 20, length), "load": (mode == 1) + random.normal(0, 0.05, length)}


@pytest.mark.parametrize("scale", [1e-30, 1e-9, 1, 1e9, 1e30])
def test_steady_noise_crosses_its_limits_as_often_as_asked_and_does_nothing_else(random, scale):
    found = counts(table(v=random.normal(1_000, 1, 5_000) * scale))
    assert [found.pop("above"), found.pop("below")] == pytest.approx([50, 50], abs=10)
    assert found.pop("slope") <= 2
    assert found == {"shift": 0, "silent": 0, "stuck": 0}


def test_the_short_side_of_a_skewed_reading_keeps_its_digits_and_clears(random):
    found = counts(table(v=random.lognormal(0, 3, 5_000)), kinds=["above", "below"])
    assert found == pytest.approx({"above": 50, "below": 50}, abs=10)


def test_a_reading_that_rests_at_zero_clears_there(random):
    values = np.zeros(2_000)
    values[5::10] = random.exponential(100, 200)
    assert counts(table(v=values), kinds=["above", "below", "stuck"], share=0.3) == {"above": 200}


def test_a_stepped_reading_has_its_limits_between_steps(random):
    found = forewarn.mine_signals(table(v=random.normal(5, 1, 5_000).round()), kinds=["above", "below"])
    assert found["event"].tolist() == ["v below 2.5", "v above 7.5"]


def test_a_smoothed_limit_is_fitted_to_smoothed_values(random):
    log = table(v=random.normal(size=10_000)).assign(entity=np.arange(10_000) % 2)
    found = forewarn.mine_signals(log, kinds=["above"], smooth="20m", share=0.05)
    assert found["signal"][0]["above"] == pytest.approx(1.645 / 20**0.5, rel=0.15)
    assert counts(log, kinds=["above"], delay="10m") == {"above": 0}


def test_a_constant_reading_can_only_fall_silent_however_its_rows_repeat(random, caplog):
    log = table(v=np.full(100, 0.1))
    assert counts(log.loc[log.index.repeat(random.integers(1, 8, 100))]) == {"silent": 0}
    assert "Constant" in caplog.text


def test_a_few_rows_give_no_signal():
    assert forewarn.mine_signals(table(v=[1.0, 2.0, 4.0])).empty


def test_frequent_faults_in_the_history_are_not_taken_for_usual(random):
    stuck, silent = random.normal(size=(2, 30, 100))
    stuck[:, 50:70], silent[:, 50:70] = 0.25, np.nan
    found = forewarn.mine_signals(table(a=stuck.ravel(), b=silent.ravel()), kinds=["stuck", "silent"])
    assert found[found["count"] > 0][["reading", "kind", "count"]].to_numpy().tolist() == [
        ["a", "stuck", 30],
        ["b", "silent", 30],
    ]


def test_a_row_for_each_reading_gives_the_signals_of_a_wide_table(random):
    wide = table(**modes(random))
    long = pd.concat([wide.drop(columns="load"), wide.drop(columns="speed")]).sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(forewarn.mine_signals(long), forewarn.mine_signals(wide))


def test_states_are_found_among_noise_error_codes_and_another_machines_readings(random):
    log = table(**modes(random), wind=random.normal(size=3_000))
    log.loc[::500, "speed"] = -99_999
    other = table(level=random.normal(size=500)).assign(entity="tank")
    found = forewarn.mine_signals(pd.concat([log, other]), kinds=["states"])
    centres = found["signal"][0]["states"]["centres"].values()
    assert sorted(each["speed"] for each in centres) == pytest.approx([0, 500, 1_000], abs=10)
    assert found["count"].tolist() == [10, 10, 10]


def test_a_rare_state_is_found_among_readings_that_have_none(random):
    log = table(**modes(random), **{f"v{each}": random.normal(size=3_000) for each in range(10)})
    log.loc[200:299, "load"] += 1
    found = forewarn.mine_signals(log, kinds=["states"])
    assert list(found["signal"][0]["states"]["spreads"]) == ["speed", "load"]
    assert sorted(found["count"]) == [1, 9, 10, 10]


@pytest.mark.parametrize("shape", ["normal", "uniform", "lognormal", "exponential"])
@pytest.mark.parametrize("width", [1, 4])
def test_one_cloud_has_no_states_unless_they_are_asked_for(random, shape, width):
    log = table(**{f"v{each}": getattr(random, shape)(size=1_000) for each in range(width)})
    assert [len(forewarn.mine_signals(log, kinds=["states"], states=count)) for count in (None, 4)] == [0, 4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kinds": ["high"]}, "The kinds are above"),
        ({"share": 0.7}, "share"),
        ({"smooth": "5"}, "not a duration"),
        ({"states": 3}, "never take 3 different values"),
        ({"readings": ["w"]}, "no reading 'w'"),
        ({"readings": []}, "no readings"),
    ],
)
def test_a_wrong_call_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        forewarn.mine_signals(table(v=[0, 1] * 50), **options)


def test_the_written_model_emits_what_the_command_counted(random, tmp_path):
    table(**modes(random)).to_csv(log := tmp_path / "log.csv", index=False)
    rows = lines_in(command("mine", "signals", log, "--json", "--out", model := tmp_path / "model.yaml").stdout)
    assert {signal.kind for signal in Model.load(model).signals} == {row["kind"] for row in rows}
    assert len({row["kind"] for row in rows}) == 7
    emitted = forewarn.replay(log, model, events=True)["event"].value_counts()
    assert [emitted.get(row["event"], 0) for row in rows] == [row["count"] for row in rows]
