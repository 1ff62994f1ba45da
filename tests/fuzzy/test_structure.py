import numpy as np
import pandas as pd
import pytest

import forewarn
from forewarn import InputError, Model
from tests.daemon.processes import forewarn as command
from tests.daemon.processes import lines_in
from tests.fuzzy.plants import PUBLIC, SYSTEMS, arx_error, first_structure, log_of, noise_kinds, simulate
from tests.reference.signals import departures

LINEAR = SYSTEMS["first order"]


@pytest.mark.parametrize("colour", ["normal", "smooth"])
@pytest.mark.parametrize("name", SYSTEMS)
def test_the_true_structure_comes_first(name, colour):
    log, truth = simulate(SYSTEMS[name], 0, colour=colour)
    assert first_structure(log) == truth


@pytest.mark.parametrize(("name", "output"), PUBLIC.items())
def test_a_small_structure_does_as_well_as_all_lags_on_public_data(data, name, output):
    log = pd.read_csv(data / "signals" / f"{name}.csv")
    first = forewarn.mine_structure(log, output, top=1).iloc[0]
    error = arx_error(log, output, first.regressors)
    assert len(first.regressors) <= 5
    assert error <= max(1.25 * arx_error(log, output), 0.01 * log[output].std())
    assert first.arx_rmse == pytest.approx(error, rel=0.01)
    assert first.pruning["conditions_after"] <= 0.1 * first.pruning["conditions_before"]


@pytest.mark.parametrize("kind", noise_kinds)
def test_noise_has_no_structure(kind):
    draw, max_lag = noise_kinds[kind]
    for seed in range(4):
        log = log_of(dict(zip("yuv", draw(np.random.default_rng(seed), (3, 400)), strict=True)))
        assert not first_structure(log, max_lag=max_lag)


def test_lags_that_only_average_a_noisy_sensor_are_left_out():
    log, truth = simulate(LINEAR, 0, noise=0)
    assert first_structure(log.assign(y=log.y + np.random.default_rng(1).normal(0, 0.1, len(log)))) == truth


def test_without_lags_it_selects_variables_even_of_one_instant():
    log = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 60))).add_prefix("x")
    log = log.assign(time=0, entity=log.index, y=log.x7 * log.x41 + np.cos(log.x3))
    assert first_structure(log, max_lag=0) == {("x3", 0), ("x7", 0), ("x41", 0)}


def test_a_messy_log_gives_the_true_structure_in_any_order():
    rng, parts = np.random.default_rng(0), [simulate(LINEAR, seed, 400) for seed in range(3)]
    log = pd.concat([part.assign(entity=f"tank-{place}") for place, (part, _) in enumerate(parts)], ignore_index=True)
    log["time"] += rng.uniform(0, 4, len(log)).round(3) + 9999 * (log.time > 2000)
    log = log.assign(fixed=0.1, mode=rng.integers(0, 2, len(log)), rare=log.w.where(log.entity == "tank-0"))
    log.loc[::97, "y"], log.loc[::31, "w"], log.loc[500, "u"] = np.nan, np.inf, -9999
    log = pd.concat([log, log.assign(w=0.3), log.assign(w=0.7)])
    found = forewarn.mine_structure(log, "y")
    assert set(map(tuple, found.regressors[0])) == parts[0][1]
    assert found.equals(forewarn.mine_structure(log.sample(frac=1, random_state=0).iloc[:, ::-1], "y"))


def test_a_long_log_is_sampled_and_units_do_not_matter():
    log, truth = simulate(LINEAR, 0, 30_000)
    assert first_structure(log.assign(y=1e9 + log.y, u=1e-9 * log.u)) == truth


def test_a_constant_output_gives_an_empty_model(tmp_path):
    for log in (simulate(LINEAR, 0)[0].assign(y=0.1), log_of({"y": [0.1] * 99})):
        assert forewarn.mine_structure(log, "y", out=tmp_path / "model.yaml").empty
        assert not Model.load(tmp_path / "model.yaml").signals


@pytest.mark.parametrize(("rank", "key"), [("correlation", "correlation"), ("rules", "rule_count")])
def test_the_papers_rankings_order_by_the_rules(rank, key):
    found = forewarn.mine_structure(simulate(LINEAR, 0, 400)[0], "y", rank=rank, conjunction="minimum", max_lag=3)
    assert len(found) == 3
    assert found[key].is_monotonic_decreasing


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "yy"}, "no reading 'yy'. Did you mean 'y'"),
        ({"readings": ["x"]}, "no reading 'x'"),
        ({"readings": [], "max_lag": 0}, "needs another reading"),
        ({"max_lag": -1}, "max_lag"),
        ({"max_lag": 70}, "30 usable samples of 100"),
        ({"gap": "1s"}, "at most 1s apart"),
        ({"min_lag": 7}, "above --max-lag"),
        ({"rank": "best"}, "'correlation'"),
        ({"support": 0}, "support"),
    ],
)
def test_a_wrong_call_says_why(options, message):
    with pytest.raises(InputError, match=message):
        forewarn.mine_structure(simulate(LINEAR, 0, 100)[0], **{"output": "y"} | options)


@pytest.mark.parametrize(("name", "needs_network"), [("first order", False), ("saturated sum", True)])
def test_the_soft_sensor_is_quiet_until_a_fault_and_clears_after_it(tmp_path, name, needs_network):
    forewarn.mine_structure(simulate(SYSTEMS[name], 0, 2000)[0], "y", top=1, out=(path := tmp_path / "model.yaml"))
    assert bool(Model.load(path).signals[0].predicted.units) == needs_network
    later, _ = simulate(SYSTEMS[name], 1, 5000)
    assert forewarn.replay(later.drop(range(100, 150)).drop(777), path).empty
    later.loc[3000:3020, "y"] += 4
    alerts = forewarn.replay(later, path)
    assert alerts.time[0].timestamp() == later.time[3000]
    assert alerts.time.iloc[-1].timestamp() <= later.time[3030]
    assert alerts.status.iloc[-1] == "expired"


def test_the_engine_sees_the_residuals_that_were_validated(tmp_path):
    log = simulate(SYSTEMS["square"], 0, 600)[0].drop(range(500, 510))
    log.loc[::50, "u"] = np.nan
    first = forewarn.mine_structure(log, "y", max_lag=3, top=1, out=tmp_path / "model.yaml").iloc[0]
    model = Model.load(tmp_path / "model.yaml")
    (signal,) = model.signals
    rows = [(second, {"y": y, "u": u}) for second, y, u in log[["time", "y", "u"]].to_numpy().tolist()]
    times, residuals = np.array(departures(rows, signal)).T
    assert np.sqrt(np.mean(residuals[round(0.7 * len(times)) :] ** 2)) == pytest.approx(first.network_rmse, rel=1e-9)
    # The engine shows a residual only by the side of a threshold that it is on.
    for level in np.sort(residuals)[50::100]:
        for above in (level - 1e-9, level + 1e-9):
            probe = {"event": "off", "reading": "y", "predicted": signal.predicted.to_plain(), "above": above}
            events = forewarn.replay(log, Model.parse({"signals": [probe]}), events=True)
            assert [each.timestamp() for each in events.time] == list(times[np.diff(residuals > above, prepend=False)])


def test_the_command_prints_structures_and_rules_in_words(tmp_path):
    simulate(LINEAR, 0)[0].to_csv(tmp_path / "log.csv", index=False)
    words = "mine", "structure", tmp_path / "log.csv", "--output", "y"
    assert lines_in(command(*words, "--json").stdout)[0]["regressors"] == [["y", 1], ["u", 3]]
    shown = command(*words, "--out", tmp_path / "model.yaml")
    assert "y(k-1), u(k-3)" in shown.stdout
    assert "if u(k-3) is high and y(k-1) is high, then y(k) is high" in shown.stdout
    assert "Pruning took" in shown.stderr
    assert Model.load(tmp_path / "model.yaml").patterns
