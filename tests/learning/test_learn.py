import numpy as np
import pandas as pd
import pytest

import forewarn
from forewarn.durations import MINUTE
from forewarnd.demo import plant

START = pd.Timestamp("2026-01-01", tz="UTC")


def log_of(**times):
    return pd.concat(pd.DataFrame({"time": at, "entity": "p1", "event": event}) for event, at in times.items())


@pytest.mark.parametrize("seed", [1, 2])
def test_the_chains_of_a_simulated_plant_are_learned_and_hold_on_another_month(seed):
    model = forewarn.learn(plant.simulate(START, 40, seed), plant.TARGET, horizon="30m", lead="1m")
    chains = {tuple(pattern.steps.values()) for pattern in model.patterns}
    assert chains == {("pressure.high", "vibration.high"), ("flow.low", "bearing.hot")}
    assert forewarn.backtest(plant.simulate(START, 30, seed + 100), model)["f1"][0] > 0.78


def test_a_horizon_is_proposed_from_the_delays():
    model = forewarn.learn(plant.simulate(START, 40, 3), plant.TARGET)
    assert 24 * MINUTE <= model.targets[0].horizon <= 75 * MINUTE
    assert model.patterns


def test_a_plant_that_runs_like_clockwork_is_learned():
    cycles = np.arange(60) * 1000
    model = forewarn.learn(log_of(A=cycles, F=cycles + 100, other=cycles + 500), "F", horizon="200s", lead="10s")
    assert [pattern.name for pattern in model.patterns] == ["A > F"]


def test_nothing_is_learned_for_an_independent_target_among_bursts_and_unequal_entities():
    def independent(seed):
        random, parts = np.random.default_rng(seed), []
        for entity, rate in enumerate(random.lognormal(3, 1, 10)):
            for event in "ABCDEF":
                bursts = random.uniform(0, 30 * 86400, random.poisson(rate))
                times = bursts.repeat(random.geometric(0.3, len(bursts)))
                parts.append(log_of(**{event: times + random.exponential(600, len(times))}).assign(entity=entity))
        return pd.concat(parts)

    models = [forewarn.learn(independent(seed), "F", horizon="6h") for seed in range(20)]
    assert sum(bool(model.patterns) for model in models) <= 1
    assert all(model.description.startswith("No pattern: ") for model in models if not model.patterns)


def test_the_members_of_a_target_are_not_its_precursors():
    starts = np.cumsum(np.random.default_rng(0).uniform(2000, 9000, 80))
    log = log_of(A=starts - 60, trip_a=starts[::2], trip_b=starts + 20)
    model = forewarn.learn(log, "trip", horizon="5m", groups={"trip": ["trip_*"]})
    assert [list(pattern.steps.values()) for pattern in model.patterns] == [["A"]]
    assert forewarn.backtest(log, model)["f1"][0] == 1


def test_too_few_onsets_give_an_empty_model_that_says_so():
    model = forewarn.learn(log_of(A=[0, 5000], F=[10, 5010]), "F", horizon="1m")
    assert not model.patterns
    assert model.description.startswith("No pattern: proving one takes 10 onsets, and F has 2.\n")


def test_a_misspelt_target_is_an_error():
    with pytest.raises(forewarn.InputError, match="Did you mean 'trip'"):
        forewarn.learn(log_of(trip=[0]), "trp")


def test_the_wireless_log_warns_of_alarm_11(data):
    log, split = pd.read_csv(data / "events/wireless.csv.gz"), "2021-06-30T21:15:48Z"
    model = forewarn.learn(log[log["time"] < split], "alarm-11", horizon="30m", lead="30s")
    assert forewarn.backtest(log, model, start=split)["f1"][0] >= 0.48


@pytest.mark.parametrize("activity", ["short lives", "day shifts"])
def test_being_active_at_the_same_time_is_not_a_cause(activity):
    def independent(seed):
        random = np.random.default_rng(seed)
        day = random.integers(100, size=6000)
        entity, hours = (day, 24) if activity == "short lives" else (random.integers(3, size=6000), 8)
        times = day * 86400 + random.integers(hours * 3600, size=6000)
        return pd.DataFrame({"time": times, "entity": entity, "event": random.integers(8, size=6000)})

    assert sum(bool(forewarn.learn(independent(seed), 0, horizon="30m").patterns) for seed in range(20)) <= 1
