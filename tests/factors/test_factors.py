import numpy as np
import pandas as pd
import pytest

import forewarn
from benchmarks.factors import MOVEMENTS, NOISES, PLANTED, damaged, independent, named, planted, table
from forewarn.durations import HOUR
from forewarn.factors.samples import Samples
from forewarn.factors.warning import fit_slope, predisposing_readings
from forewarn.moments import Moments
from forewarn.observations.frames import read_frame
from forewarn.observations.layout import Layout
from forewarn.signals.stage import derive
from tests.daemon import processes


@pytest.fixture
def random():
    return np.random.default_rng(0)


def with_failures(log, failed, offset=0):
    failures = log.loc[failed.ravel(), ["time", "entity"]]
    return pd.concat([log, failures.assign(event="trip.a", time=failures["time"] + offset)], ignore_index=True)


def spikes_around(random, failed, **leads):
    return table(
        {name: 6 * np.roll(failed, -lead, 1) + random.normal(size=failed.shape) for name, lead in leads.items()}
    )


@pytest.mark.parametrize("shape", [(1, 3_000), (300, 26)])
@pytest.mark.parametrize("movement", MOVEMENTS)
def test_exactly_the_planted_leads_and_lags_are_named(random, movement, shape):
    assert named(planted(random, movement, shape)) == PLANTED


@pytest.mark.parametrize("movement", ["walk", "kinks", "spikes"])
def test_missing_values_and_uneven_times_hide_nothing(random, movement):
    log = planted(random, movement, (1, 4_000))
    assert named(damaged(random, log)) == named(damaged(random, log)) == PLANTED


@pytest.mark.parametrize("noise", NOISES)
def test_independent_readings_name_nothing(random, noise):
    assert named(independent(random, noise, (1, 3_000))) == named(independent(random, noise, (300, 26))) == set()


def test_a_catalyst_has_both_roles(random):
    y = MOVEMENTS["spikes"](random, (1, 3_000))
    log = table({"y": y, "x": np.roll(y, 2) + np.roll(y, -2) + random.normal(0, 0.1, y.shape)})
    assert named(log) == {("x", "predisposing", 2), ("x", "coincident", 2)}


def test_a_lead_beyond_the_reach_needs_a_wider_one(random):
    y = MOVEMENTS["walk"](random, (1, 2_000))
    log = table({"y": y, "near": np.roll(y, -3), "far": np.roll(y, 11)})
    assert named(log) == set()
    found = forewarn.mine_factors(log, "y", max_lag=12)
    assert found[["signal", "lag", "lag_seconds"]].to_numpy().tolist() == [
        ["near", 3, 3 * 3600],
        ["far", 11, 11 * 3600],
    ]
    assert (found["effect"] > 3).all()


def test_directed_tells_which_way_the_reference_bends(random):
    turns = np.zeros((1, 6_000))
    places = np.cumsum(random.integers(15, 45, 180))
    turns[0, places] = np.tile([1, -1], 90)
    log = spikes_around(random, turns > 0, x=2).assign(y=(1 + turns.cumsum()).cumsum())
    assert forewarn.mine_factors(log, "y", directed=True)[["role", "direction"]].to_numpy().tolist() == [
        ["predisposing", "accelerating"]
    ]


@pytest.mark.parametrize("offset", [0, 600, -600])
def test_the_reference_may_be_a_failure_log(random, offset):
    failed = random.random((20, 200)) < 0.02
    log = with_failures(spikes_around(random, failed, early=2, same=0, late=-1, far=40), failed, offset)
    assert named(log, "trip.a") == {("early", "predisposing", 2), ("late", "coincident", 1)}
    assert named(log, "trip", groups={"trip": ["trip.*"]}, readings=["early"]) == {("early", "predisposing", 2)}


def test_the_end_of_a_record_is_not_a_factor_of_the_failure_that_ends_it(random):
    failed = np.tile(np.arange(26) == 25, (2_000, 1))
    log = spikes_around(random, failed, early=1).assign(
        white=random.normal(size=52_000), wild=random.standard_t(2, 52_000)
    )
    assert named(with_failures(log, failed, 3600), "trip.a") == {("early", "predisposing", 2)}


def test_row_order_changes_nothing(random):
    log = planted(random, "walk", (40, 26), readings=5)
    log = pd.concat([log, log[:300].assign(x0=lambda rows: rows["x0"] * 1.1)])
    found = forewarn.mine_factors(log, "y")
    assert len(found) == 4
    pd.testing.assert_frame_equal(
        forewarn.mine_factors(log.sample(frac=1, random_state=0), "y"), found, check_exact=True
    )


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize("length", [1, 2, 5, 200])
def test_lines_and_tiny_logs_name_nothing(length, bare):
    time = np.arange(length)
    assert named(pd.DataFrame({"time": time, "y": time * 0.1, "x": time * 0.7, "flat": 1.0}), bare=bare) == set()


@pytest.mark.parametrize(
    ("reference", "options", "message"),
    [
        ("earli", {}, "no reading or event 'earli'. Did you mean 'early'"),
        ("early", {}, "no readings to compare"),
        ("trip.a", {"directed": True}, "has no direction"),
        ("trip.a", {"max_lag": 0}, "max_lag"),
        ("trip.a", {"rate": 2}, "Add --bare"),
        ("trip.a", {"readings": ["late"]}, "no reading 'late'"),
    ],
)
def test_a_wrong_call_says_why(random, reference, options, message):
    failed = random.random((1, 50)) < 0.2
    with pytest.raises(forewarn.InputError, match=message):
        forewarn.mine_factors(with_failures(spikes_around(random, failed, early=1), failed), reference, **options)


def test_the_command(random, tmp_path):
    planted(random, "walk", (1, 1_000), readings=6).to_csv(path := tmp_path / "log.csv", index=False)
    command = "mine", "factors", path, "--reference", "y"
    rows = processes.lines_in(processes.forewarn(*command, "--json").stdout)
    assert {(row["signal"], row["role"], row["lag"], row["direction"]) for row in rows} == {
        (*each, "any") for each in PLANTED
    }
    _, line = processes.forewarn(*command, "--reading", "x1").stdout.splitlines()
    assert line.split()[:4] == ["x1", "predisposing", "2", "2h"]


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_a_fitted_slope_signal_sees_kinks_and_not_noise(random, scale):
    zigzag = np.abs(np.arange(5_000) % 1_000 - 500.0) + random.normal(0, 0.05, (1, 5_000))
    log = read_frame(table({"x": zigzag * scale}), Layout(readings=("x",)))
    assert (derive(log, [fit_slope(Samples(log), "x")]).time // HOUR).tolist() == list(range(501, 5_000, 500))


def test_a_learner_gets_the_signals_that_fire_before_onsets(random):
    failed = random.random((20, 500)) < 0.005
    log = read_frame(spikes_around(random, failed, early=4, same=0, far=100), Layout(finds_readings=True))
    entity, place = np.nonzero(failed)
    onsets = Moments(entity, place * HOUR)
    (found,) = predisposing_readings(log, onsets, 6 * HOUR)
    assert found.reading == "early" and found.effect > 5
    events = derive(log, [found.signal])
    assert np.mean(onsets.time - Moments.ordered(events.entity, events.time).last_until(onsets) <= 6 * HOUR) > 0.8
    assert predisposing_readings(log, onsets[:0], HOUR) == []


def test_coolant_leads_the_reactors_temperature(data):
    assert ("coolant", "predisposing") in {
        each[:2] for each in named(data / "signals/cstr.csv", "temperature", max_lag=5)
    }
