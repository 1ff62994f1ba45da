import json
import os
import pty
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import forewarn
from benchmarks.planted_runs import is_found, planted_runs
from forewarn import InputError, Model
from forewarn.chronicles import candidates, miner
from forewarnd.demo import plant
from tests.daemon import processes

ENDS = {"done": "good", "scrap": "bad"}


def as_runs(log, labels):
    """The same runs, one after another on four lines, each with its end."""
    ends = pd.DataFrame(
        {
            "entity": list(labels),
            "time": 1000,
            "event": ["scrap" if each == "bad" else "done" for each in labels.values()],
        }
    )
    log = pd.concat([log, ends], ignore_index=True)
    number = log.entity.str.removeprefix("run-").astype(int)
    return log.assign(time=log.time + 2000 * (number // 4), entity=number % 4)


@pytest.mark.parametrize(
    "shape",
    [{}, {"in_readings": True}, {"bad": 50, "good": 950}, {"noise_names": "DEFGHIJKLMNO"}],
    ids=["in time", "in readings", "rare class", "absent from the noise"],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_planted_chronicle_comes_first_with_tight_bounds(shape, seed):
    assert is_found(forewarn.mine_chronicles(*planted_runs(seed, **shape)), "in_readings" in shape)


@pytest.mark.parametrize("seed", range(8))
def test_shuffled_labels_give_nothing(seed):
    log, labels = planted_runs(seed, 200, 200)
    shuffled = dict(zip(labels, np.random.default_rng(seed).permutation(list(labels.values())), strict=True))
    assert forewarn.mine_chronicles(log, shuffled).empty


def test_it_is_found_among_many_repeats():
    assert is_found(forewarn.mine_chronicles(*planted_runs(0, 300, 300, length=400, noise_names="ABCDEF")))


@pytest.mark.parametrize("flooded", [(0, 1), (98, 99)])
def test_a_few_runs_that_chatter_hide_nothing(flooded):
    log, labels = planted_runs(0, 100, 100)
    runs = [name for name in sorted(labels) if labels[name] == "bad"]
    bursts = [(500 + time, runs[run], event) for run in flooded for time in range(20) for event in "ABC"]
    assert is_found(forewarn.mine_chronicles(pd.concat([log, pd.DataFrame(bursts, columns=log.columns)]), labels))


def test_time_is_preferred_to_a_reading_that_copies_it():
    log, labels = planted_runs(0, 200, 200)
    assert is_found(forewarn.mine_chronicles(log.assign(ingested=1000 * log.time), labels))


def test_two_kinds_of_bad_run_give_two_chronicles():
    log, labels = planted_runs(0, 400, 400)
    renamed = log.entity.isin(list(labels)[::2])
    log.loc[renamed, "event"] = log.event[renamed].str.translate(str.maketrans("ABCDEF", "DEFABC"))
    found = forewarn.mine_chronicles(log, labels, watch="bad")
    assert sorted("".join(steps.values()) for steps in found.steps) == ["ABC", "DEF"]


def test_the_best_grows_past_three_events_by_default():
    """Each good run has all of the chain but one event, which comes at any time."""
    random, rows = np.random.default_rng(0), []
    for run in range(800):
        times = 500 + np.cumsum(random.integers(1, 9, 4))
        if run % 2:
            times[random.integers(4)] = random.integers(1000)
        rows += [(time, run, event) for time, event in zip(times, "ZYXW", strict=True)]
    log, labels = pd.DataFrame(rows, columns=["time", "entity", "event"]), {run: run % 2 for run in range(800)}
    grown, bounded = (forewarn.mine_chronicles(log, labels, watch=0, max_size=size).steps[0] for size in (None, 3))
    assert (list(grown.values()), len(bounded)) == (list("ZYXW"), 3)


@pytest.mark.parametrize("everything", [False, True])
def test_each_support_is_what_replay_counts(tmp_path, everything):
    log, labels = planted_runs(1, 150, 250, in_readings=True)
    log.time *= 86_400
    log.time += 10**9
    found = forewarn.mine_chronicles(log, labels, out=tmp_path / "model.yaml", everything=everything)
    matches = forewarn.replay(log, tmp_path / "model.yaml", matches=True).drop_duplicates(["pattern", "entity"])
    counts = Counter(zip(matches.pattern, matches.entity.map(labels), strict=True))
    assert len(found) > (20 if everything else 0)
    for each in found.itertuples():
        other = "good" if each.label == "bad" else "bad"
        assert (each.support, each.other_support) == (counts[each.name, each.label], counts[each.name, other])
        assert each.support >= 0.1 * each.members
        assert each.support / each.members >= 2 * each.other_support / each.others


def test_the_papers_parameters_hold_for_all_that_is_listed():
    options = {"support": 0.3, "growth": 5000, "min_size": 3, "max_size": 4, "specificity": 0.3, "everything": True}
    found = forewarn.mine_chronicles(*planted_runs(0, 200, 200), **options)
    assert set(found.steps.map(len)) == {3, 4}
    assert (found.support.min() >= 60, found.other_support.max(), found.specificity.min() >= 0.3) == (True, 0, True)


def test_the_paper_learns_no_bounds_where_the_multiset_is_enough():
    log, labels = planted_runs(0, 100, 100, noise_names="XY")
    log = log[(log.entity.map(labels) == "bad") | (log.event != "A")]
    found = forewarn.mine_chronicles(log, labels, everything=True, watch="bad")
    with_a = found[found.steps.map(lambda steps: "A" in steps.values())]
    assert len(with_a) > 5
    assert not with_a.constraints.map(len).any()


def test_the_order_of_rows_and_of_work_changes_nothing(monkeypatch):
    log, labels = planted_runs(2, 100, 100, in_readings=True)
    found = forewarn.mine_chronicles(log, labels, everything=True)
    monkeypatch.setattr(candidates, "_DIFFERENCES_AT_ONCE", 7)
    assert found.equals(forewarn.mine_chronicles(log.sample(frac=1, random_state=0), labels, everything=True))


def test_a_cut_search_says_so_and_a_sampled_one_counts_every_case(monkeypatch, caplog):
    monkeypatch.setattr(miner, "_DIFFERENCES_OF_A_SIZE", 600)
    monkeypatch.setattr(miner, "_MOST_CASES", 600)
    found = forewarn.mine_chronicles(*planted_runs(0))
    assert is_found(found)
    assert found.support[0] >= 400
    assert "too many frequent sets" in caplog.text


def test_an_alert_opens_at_the_match_and_the_end_of_the_run_settles_it(tmp_path):
    [mined] = forewarn.mine_chronicles(as_runs(*planted_runs(0)), ends=ENDS, watch="bad", out=tmp_path / "m").index
    events = ["A", "B", "C", "scrap", "A", "B", "done", "C", "A", "B", "C", "done"]
    times = [0, 15, 55, 99, 100, 115, 120, 155, 200, 215, 255, 299]
    alerts = forewarn.replay(pd.DataFrame({"time": times, "entity": mined, "event": events}), tmp_path / "m")
    story = list(zip(alerts.status, alerts.time.map(pd.Timestamp.timestamp), strict=True))
    assert story == [("firing", 55), ("confirmed", 99), ("firing", 255), ("expired", 299)]


def test_the_instant_of_an_end_is_counted_but_not_learned_from():
    rows = [(0, run, "hot") for run in range(40)] + [(9, run, "hot") for run in range(40, 45)]
    rows += [(9, run, event) for run in range(80) for event in (("scrap", "sorry") if run < 40 else ("done",))]
    found = forewarn.mine_chronicles(pd.DataFrame(rows, columns=["time", "entity", "event"]), ends=ENDS)
    assert found[["text", "support", "other_support"]].to_numpy().tolist() == [["hot", 40, 5]]


def test_windows_before_a_target_give_patterns_that_warn_of_it(tmp_path):
    past, later = (plant.simulate(pd.Timestamp("2026-01-01", tz="UTC"), 40, seed) for seed in (0, 1))
    found = forewarn.mine_chronicles(past, target="pump.trip", horizon="30m", lead="1m", out=tmp_path / "model.yaml")
    steps = [list(each.values()) for each in found.steps]
    assert steps == [["pressure.high", "vibration.high"], ["flow.low", "bearing.hot"]]
    assert forewarn.backtest(later, tmp_path / "model.yaml").f1[0] > 0.75


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": None}, "Give one of"),
        ({"ends": ENDS}, "Give one of"),
        ({"horizon": "1m"}, "go with --target"),
        ({"labels": None, "target": "A"}, "needs --horizon"),
        ({"labels": None, "target": "A", "horizon": "9d"}, "No other event comes away from 'A'"),
        ({"watch": "bda"}, "Did you mean 'bad'"),
        ({"readings": ["heet"]}, "Did you mean 'heat'"),
        ({"min_size": 4, "max_size": 3}, "least size"),
        ({"max_size": 9}, "less than or equal to 8"),
        ({"growth": 0.5}, "growth"),
    ],
)
def test_a_wrong_call_is_refused_with_its_cause(options, message):
    log, labels = planted_runs(0, 9, 9, in_readings=True)
    with pytest.raises(InputError, match=message):
        forewarn.mine_chronicles(log, **{"labels": labels} | options)


def test_classifying_names_the_chronicles_that_decided():
    log, labels = planted_runs(0, 200, 200, in_readings=True)
    found = forewarn.classify(log, dict(list(labels.items())[::2]), method="chronicles")
    assert (found.label == found.entity.map(labels)).mean() > 0.8
    firsts = [reasons[0] for reasons in found.chronicles[found.label == "bad"]]
    assert np.mean(["heat" in reason and "B" in reason for reason in firsts]) > 0.7


@pytest.mark.parametrize(("name", "least"), [("blocks", 0.97), ("auslan2", 0.48), ("aslbu", 0.74)])
def test_accuracy_on_public_sets(data, name, least):
    truth = pd.read_csv(data / f"labelled/{name}-labels.csv", dtype=str)
    found = pd.concat(
        forewarn.classify(data / f"labelled/{name}.csv.gz", truth[truth.fold != fold], method="chronicles")
        for fold in truth.fold.unique()
    )
    assert (found.label == found.entity.map(truth.set_index("entity").label)).mean() >= least


def test_the_command_shows_progress_only_on_a_terminal(tmp_path):
    log, labels = planted_runs(0, 100, 100)
    log.to_csv(tmp_path / "runs.csv", index=False)
    pd.Series(labels, name="label").to_csv(tmp_path / "labels.csv", index_label="entity")
    arguments = ["mine", "chronicles", tmp_path / "runs.csv", "--labels", tmp_path / "labels.csv", "--json"]
    result = processes.forewarn(*arguments)
    assert json.loads(result.stdout).keys() >= {"label", "steps", "constraints", "support", "other_support"}
    assert "events" not in result.stderr
    screen, terminal = pty.openpty()
    command, environment = [sys.executable, "-m", "forewarnd", *arguments], os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment, text=True) as running:
        os.close(terminal)
        shown = b""
        while b" events" not in shown:
            shown += os.read(screen, 1 << 16)
        assert running.stdout.read() == result.stdout
    os.close(screen)


def test_the_furnace_example_warns_of_short_crystals_live(tmp_path, monkeypatch):
    root = Path(__file__).parents[2]
    monkeypatch.chdir(tmp_path)
    subprocess.run([sys.executable, root / "examples/furnace.py"], check=True)
    example = (root / "docs/chronicles.md").read_text().partition("python examples/furnace.py\n")[2].partition("```")[0]
    for command in example.replace("\\\n", "").splitlines():
        assert processes.forewarn(*command.split()[1:]).returncode == 0
    assert all(pattern.scope == "run" for pattern in Model.load("furnace.yaml").patterns)
    statuses = pd.read_json("furnace-alerts.jsonl", lines=True).status.value_counts()
    short = (pd.read_json("furnace-live.jsonl", lines=True).event == "crystal.short").sum()
    assert statuses["confirmed"] >= max(0.9 * short, 0.8 * statuses["firing"])
