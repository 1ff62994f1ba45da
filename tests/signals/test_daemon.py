import pandas as pd
import pytest

from forewarn import Model, learn, mine_signals
from forewarn.patterns.wording import describe_pattern
from forewarnd.demo import plant
from tests.daemon.processes import configure, forewarn

START = pd.Timestamp("2026-01-01", tz="UTC")


@pytest.mark.parametrize("name", ["in.csv", "in.jsonl"])
def test_the_daemon_gives_the_lines_of_replay_across_a_restart(tmp_path, name):
    log = plant.simulate(START, 6, seed=1, sensors=True).dropna(subset="current").drop(columns="event")
    log = log.reset_index(drop=True)
    # Each fault spans the restart.
    log.loc[2_000:2_600, "current"], log.loc[2_280:2_500, "suction_pressure"] = 35.0, None
    mine_signals(log, smooth="30m", delay="15m", states=2, out=tmp_path / "model.yaml")
    model = Model.load(tmp_path / "model.yaml")
    patterns = [{"name": event, "steps": {"a": event}} for event in model.signal_of]
    Model.parse(model.to_plain() | {"patterns": patterns}).save(tmp_path / "model.yaml")
    config = configure(tmp_path, {"file": {"path": name, "follow": False}})
    if name.endswith("csv"):
        lines = log.to_csv(index=False).splitlines(keepends=True)
    else:
        text = log.to_json(orient="records", lines=True, date_format="iso")
        lines = text.replace(',"suction_pressure":null', "").splitlines(keepends=True)
    for part in (lines[:2_300], lines[2_300:]):
        with (tmp_path / name).open("a") as file:
            file.writelines(part)
        # A new interpreter has its own hash seed, on which neither the snapshot nor the lines may depend.
        assert forewarn("run", config, fresh=name == "in.csv").returncode == 0
    expected = forewarn("replay", tmp_path / name, "--model", tmp_path / "model.yaml").stdout
    for word in ("above", "below", "accelerating", "shifted", "stuck", "silent", "state 2"):
        assert word in expected, word
    assert (tmp_path / "alerts.jsonl").read_text() == expected


def test_the_plants_sensors_add_trips_that_only_a_reading_foretells():
    plain, sensed = (plant.simulate(START, 21, seed=2, sensors=sensors) for sensors in (False, True))
    assert set(sensed.merge(plain, how="right", indicator=True)["_merge"]) == {"both"}
    model = learn(sensed, plant.TARGET, horizon="30m", lead="1m")
    assert any("motor_temperature" in describe_pattern(pattern) for pattern in model.patterns)
