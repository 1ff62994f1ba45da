"""Chronicle mining on simulated runs: python -m benchmarks.chronicles [--seed N] [SECTION...]."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

import forewarn
from benchmarks.planted_runs import is_found, planted_runs
from benchmarks.sections import run_sections

_SEEDS = 20


def recovery(seed: int) -> None:
    shapes: dict[str, dict[str, Any]] = {
        "in time": {},
        "only in a reading": {"in_readings": True},
        "50 against 950": {"bad": 50, "good": 950},
        "A, B and C absent from the noise": {"noise_names": "DEFGHIJKLMNO"},
    }
    for name, shape in shapes.items():
        results = (forewarn.mine_chronicles(*planted_runs(seed + run, **shape)) for run in range(_SEEDS))
        print(f"planted {name}: found in {sum(is_found(each, 'in_readings' in shape) for each in results)} of {_SEEDS}")


def chance(seed: int) -> None:
    for shape in ({}, {"in_readings": True}, {"bad": 50, "good": 950}, {"bad": 40, "good": 40}):
        reported = 0
        for run in range(seed, seed + 5 * _SEEDS):
            log, labels = planted_runs(run, **shape)
            shuffled = dict(zip(labels, np.random.default_rng(run).permutation(list(labels.values())), strict=True))
            reported += not forewarn.mine_chronicles(log, shuffled).empty
        print(f"shuffled labels {shape}: anything reported in {reported} of {5 * _SEEDS}")


def speed(seed: int) -> None:
    forewarn.mine_chronicles(*planted_runs(seed))  # Loads the kernels.
    for name, shape, options in (
        ("default", {}, {}),
        ("up to 3 events", {}, {"max_size": 3}),
        ("up to 3 events, all listed", {}, {"max_size": 3, "everything": True}),
        ("up to 5 events", {}, {"max_size": 5}),
        ("ten times the runs", {"bad": 5_000, "good": 5_000}, {"max_size": 3}),
        ("runs of 1,000 events", {"length": 1_000}, {}),
    ):
        runs, start = planted_runs(seed, **shape), perf_counter()
        found = forewarn.mine_chronicles(*runs, **options)
        seconds, peak = perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(f"{name}: {seconds:.2f} s, {len(found)} listed, planted first: {is_found(found[:1])}, peak {peak} MB")
    with tempfile.TemporaryDirectory() as folder:
        log, labels = planted_runs(seed)
        log.to_csv(runs_file := Path(folder, "runs.csv"), index=False)
        pd.Series(labels, name="label").to_csv(labels_file := Path(folder, "labels.csv"), index_label="entity")
        command = [sys.executable, "-m", "forewarnd", "mine", "chronicles", runs_file, "--labels", labels_file]
        start = perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        print(f"the whole command, default: {perf_counter() - start:.2f} s")


if __name__ == "__main__":
    run_sections(__doc__, speed, recovery, chance)
