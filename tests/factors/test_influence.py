import numpy as np
import pandas as pd
import pytest

import forewarn
from benchmarks.factors import CHAIN, NOISES, chain, edges, independent, table
from tests.daemon import processes


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("movement", ["white", "AR", "smooth"])
def test_a_chain_is_found_without_its_shortcut(random, movement):
    found = forewarn.mine_influence(chain(random, movement)).sort_values("from")
    assert found[["from", "to", "effect"]].to_numpy().tolist() == [["a", "b", "lowers"], ["b", "c", "raises"]]
    for (shortest, longest), hours in zip(found["delay_seconds"], (3, 5), strict=True):
        assert shortest <= hours * 3600 <= longest


@pytest.mark.parametrize("noise", NOISES)
def test_independent_readings_have_no_edge(random, noise):
    assert edges(independent(random, noise, (1, 2_000), 2)) == edges(independent(random, noise, (100, 26), 2)) == set()


def test_a_plain_event_is_a_variable(random):
    opened = random.random(5_000) < 0.02
    log = table({"level": random.normal(size=(1, 5_000)) * 0.1 + np.convolve(opened, [0, 0, 5, 5, 5])[:5_000]})
    found = forewarn.mine_influence(log.assign(event=np.where(opened, "valve.opened", None)), share=0.06)
    assert found[["from", "to"]].to_numpy().tolist() == [["valve.opened", "level"]]


def test_a_models_signals_are_the_ranges(random, tmp_path):
    signals = [{"reading": name, "above": 0.5, "event": f"{name}.high"} for name in "bc"]
    forewarn.Model.parse({"signals": signals}).save(model := tmp_path / "model.yaml")
    chain(random, "AR").to_csv(path := tmp_path / "log.csv", index=False)
    _, line = processes.forewarn("mine", "influence", path, "--model", model).stdout.splitlines()
    assert line.split()[:3] == ["b", "c", "raises"] and "b.high" in line


def test_row_order_changes_nothing(random):
    log = chain(random, "AR").assign(entity=lambda rows: rows.index // 40, time=lambda rows: rows.index % 40)
    assert edges(log) == CHAIN
    pd.testing.assert_frame_equal(
        forewarn.mine_influence(log.sample(frac=1, random_state=0)), forewarn.mine_influence(log)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"share": 0.7}, "at most 0.5"),
        ({"model": forewarn.Model()}, "no signals"),
        ({"readings": []}, "no readings and no"),
    ],
)
def test_a_wrong_call_says_why(random, options, message):
    with pytest.raises(forewarn.InputError, match=message):
        forewarn.mine_influence(chain(random, "AR", 50), **options)


def test_real_plants(data):
    reactor = forewarn.mine_influence(data / "signals/cstr.csv")[["from", "to", "effect"]].to_numpy().tolist()
    assert sorted(reactor) == [["coolant", "temperature", "lowers"], ["temperature", "concentration", "lowers"]]
    assert edges(data / "signals/exchanger.csv") == {("flow", "temperature")}
