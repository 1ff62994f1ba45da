"""The learner on public logs and at scale: python -m benchmarks.warnings_quality [--seed N] [SECTION...].

The sections `tasks`, `time` and `walking` need FOREWARN_DATA.
"""

import json
import os
import resource
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

import forewarn
from benchmarks.boosting_peer import boosted_warnings
from benchmarks.sections import run_sections
from forewarn.api.inputs import read_with_readings
from forewarn.durations import SECOND
from forewarn.learning.backtesting import backtest
from forewarn.learning.learner import fit
from forewarn.learning.scoring import Score
from forewarn.learning.trial import Trial
from forewarn.observations.batch import Batch
from forewarn.observations.times import parse_time
from forewarn.patterns.model import Model, Target
from forewarn.patterns.whole_log import onsets_of

_LARGE = 30_000


def _tasks() -> Iterator[tuple[dict[str, Any], Batch, Target, int]]:
    folder = Path(os.environ["FOREWARN_DATA"])
    for task in json.loads((folder / "tasks.json").read_text())["warnings"]:
        target = Target.parse(
            {"event": task["target"]} | {key: f"{task[key]}s" for key in ("horizon", "lead", "quiet")}
        )
        task["path"] = folder / task["file"]
        yield task, read_with_readings(task["path"], {}, Model(), None), target, parse_time(task["split"])


def _interval(score: Score, seed: int) -> str:
    """A 95% bootstrap interval of F1, drawing hits, false alarms and misses."""
    counts = np.array([score.hits, score.episodes - score.hits, score.onsets - score.hits])
    hits, *errors = np.random.default_rng(seed).multinomial(counts.sum(), counts / counts.sum(), 10_000).T
    return "{:.2f} to {:.2f}".format(*np.quantile(2 * hits / (2 * hits + sum(errors)), [0.025, 0.975]))


def tasks(seed: int) -> None:
    rows = []
    for task, log, target, split in _tasks():
        model = fit(log[log.time < split], target, Model())[0]
        score = backtest(log, model, split)[0].score
        own = {
            "patterns": len(model.patterns),
            "onsets": score.onsets,
            "f1": score.f1,
            "interval": _interval(score, seed),
        }
        rows.append({key: task[key] for key in ("file", "target", "single", "boosting")} | own)
    table = pd.DataFrame(rows)
    means = table.groupby("file")[["f1", "single", "boosting"]].mean().mean()
    print(table.assign(ratio=table.f1 / table.boosting).round(3).to_string(index=False))
    print(
        f"mean by log {means.f1:.3f}: {means.f1 / means.single:.2f}x single, {means.f1 / means.boosting:.2f}x boosting"
    )


def time(seed: int) -> None:
    for task, log, target, split in _tasks():
        if len(log) > _LARGE:
            fit(past := log[log.time < split], target, Model())  # Loads the kernels.
            start = perf_counter()
            fit(past, target, Model())
            seconds, (warnings, peer) = perf_counter() - start, boosted_warnings(log, target, split)
            f1 = Trial(target, onsets_of(log, target, Model()), split, int(log.time[-1])).score(warnings).f1
            print(f"{task['target']}: {seconds:.1f} s; boosting {peer:.1f} s, with F1 {f1:.3f}")


def walking(seed: int) -> None:
    for task, log, target, split in _tasks():
        if "wireless" in task["file"]:
            model = fit(log[log.time < split], target, Model())[0]
            f1 = [
                forewarn.backtest(task["path"], model, start=task["split"], walk_forward=way).f1[0]
                for way in (False, True)
            ]
            print(f"{task['target']}: frozen {f1[0]:.3f}, walking forward {f1[1]:.3f}")


def chance(seed: int) -> None:
    """The target is one of eight independent events, on entities that differ in rate."""
    for shape in ("steady", "bursts", "day shifts", "short lives", "with readings"):
        learned = 0
        for run in range(seed, seed + 60):
            random, size = np.random.default_rng(run), 6_000 if run % 2 else 1_500
            rates = random.lognormal(0, 1, (8, 12))
            event, entity = np.divmod(random.choice(rates.size, size, p=rates.ravel() / rates.sum()), 12)
            day = random.integers(60, size=size)
            second = 86_400 * day + random.integers(3_600 * (8 if shape == "day shifts" else 24), size=size)
            log = pd.DataFrame({"time": second, "entity": day if shape == "short lives" else entity, "event": event})
            if shape == "bursts":
                log = log.loc[log.index.repeat(random.geometric(0.3, size))]
                log = log.assign(time=log.time + random.exponential(600, len(log)))
            if shape == "with readings":
                walks = random.normal(size=(3, 12, 1_440)).cumsum(axis=2).reshape(3, -1)
                hours = {"time": np.tile(3_600 * np.arange(1_440), 12), "entity": np.arange(12).repeat(1_440)}
                log = pd.concat(
                    [log.astype({"event": str}), pd.DataFrame(hours | dict(zip("xyz", walks, strict=True)))]
                )
            learned += bool(forewarn.learn(log, "0", horizon=("30m", "2h", "6h")[run % 3]).patterns)
        print(f"{shape}: learned something in {learned} of 60")


def scale(seed: int) -> None:
    """200 names of Zipf frequencies on 1,000 entities. F mostly comes when one rare event follows another."""
    for size in (1_000_000, 10_000_000):
        random, shares, planted = np.random.default_rng(seed), 1 / np.arange(1, 201), size // 2_000
        times, entity = random.integers(size * SECOND, size=size), random.integers(1_000, size=size)
        event = random.choice(200, size, p=shares / shares.sum())
        for step, name in enumerate((50, 60, 200)):
            rows = slice(step * planted, (step + 1) * planted - planted // 10 * (name == 200))
            event[rows], entity[rows] = name, entity[: rows.stop - rows.start]
            times[rows] = times[: rows.stop - rows.start] + step * random.integers(
                100 * SECOND, 130 * SECOND, rows.stop - rows.start
            )
        log = Batch(
            times, entity, event, list(map(str, range(1_000))), [*map("e{}".format, range(200)), "F"]
        ).in_time_order()
        del times, entity, event
        start = perf_counter()
        model = fit(log, Target.parse({"event": "F", "horizon": "10m", "lead": "10s"}), Model())[0]
        seconds, peak = perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        names = [each.name for each in model.patterns]
        print(f"{size:,} events: {seconds:.0f} s, peak {peak} MB, {names}. {model.description}")


if __name__ == "__main__":
    run_sections(__doc__, tasks, time, walking, chance, scale)
