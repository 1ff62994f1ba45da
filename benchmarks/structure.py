"""Model structures, planted and public: python -m benchmarks.structure [--seed N] [SECTION...]."""

import json
import logging
import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

import forewarn
from benchmarks.sections import run_sections
from tests.fuzzy.plants import PUBLIC, SYSTEMS, arx_error, first_structure, log_of, noise_kinds, simulate

_NOISES = (0.01, 0.1, 0.3)
_COLOURS = ("normal", "uniform", "smooth", "steps")


def planted(seed: int) -> None:
    right = 0
    for place, (name, system) in enumerate(SYSTEMS.items()):
        missed = []
        for run, (noise, colour) in enumerate(product(_NOISES, _COLOURS)):
            log, truth = simulate(system, 1000 * seed + 20 * place + run, 2000, noise, colour)
            if (found := first_structure(log)) != truth:
                missed.append(f"\n    {colour} {noise}: extra {found - truth or ''}, lacks {truth - found or ''}")
        right += (count := len(_NOISES) * len(_COLOURS) - len(missed))
        print(f"{name}: first in {count} of {count + len(missed)}{''.join(missed)}", flush=True)
    print(f"planted: {right} of {len(SYSTEMS) * len(_NOISES) * len(_COLOURS)}")


def chance(seed: int) -> None:
    for kind, (draw, max_lag) in noise_kinds.items():
        rngs = (np.random.default_rng([seed, run]) for run in range(100))
        logs = (log_of(dict(zip("yuvw", draw(rng, (4, rng.choice([100, 400, 1500]))), strict=True))) for rng in rngs)
        reported = sum(bool(first_structure(log, max_lag=max_lag)) for log in logs)
        print(f"{kind}, lags to {max_lag}: anything reported in {reported} of 100", flush=True)


def public(_: int) -> None:
    for name, output in PUBLIC.items():
        path = Path(os.environ["FOREWARN_DATA"]) / "signals" / f"{name}.csv"
        started = perf_counter()
        command = [sys.executable, "-m", "forewarnd", "mine", "structure", str(path), "--output", output, "--json"]
        first = json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[0])
        took, log = perf_counter() - started, pd.read_csv(path)
        error, full = arx_error(log, output, first["regressors"]), arx_error(log, output)
        print(f"{name}: {first['text']} in {took:.1f} s; {first['pruning']}")
        print(f"    ARX error {error / full:.2f}x that of all lags, {error / log[output].std():.2%} of the deviation")


def sensor(seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, system in SYSTEMS.items():
            forewarn.mine_structure(simulate(system, seed, 3000)[0], "y", top=1, out=(model := f"{folder}/model.yaml"))
            later, _ = simulate(system, seed + 1, 100_000)
            false_alerts = (forewarn.replay(later, model)["status"] == "firing").sum()
            later.loc[500:520, "y"] += 3 * later["y"].std()
            is_caught = forewarn.replay(later[490:521], model)["status"].eq("firing").any()
            print(f"{name}: {false_alerts} alerts in 100,000 healthy samples; a jump of 3 deviations: {is_caught}")


def scale(seed: int) -> None:
    for rows, others in ((2_000_000, 0), (20_000, 300)):
        log, truth = simulate(SYSTEMS["bilinear"], seed, rows)
        noise = np.random.default_rng(seed + 1).normal(size=(rows, others))
        log = log.join(pd.DataFrame(noise).add_prefix("other"))
        started = perf_counter()
        found = set(map(tuple, forewarn.mine_structure(log, "y")["regressors"][0]))
        print(f"{rows:,} rows, {others + 4} readings: {perf_counter() - started:.1f} s, right: {found == truth}")


if __name__ == "__main__":
    logging.disable()
    run_sections(__doc__, *[public] * bool(os.getenv("FOREWARN_DATA")), planted, chance, sensor, scale)
