"""Factors and influence on simulated readings: python -m benchmarks.factors [--seed N] [SECTION...]."""

import logging
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

import forewarn
from benchmarks.sections import run_sections

Shape: TypeAlias = tuple[int, int]

# How many samples each planted reading is ahead of the reference.
LEADS = {"x0": 1, "x1": 2, "x2": -1, "x3": -2, "x4": 0}
PLANTED = {(name, "predisposing" if lead > 0 else "coincident", abs(lead)) for name, lead in LEADS.items() if lead}
CHAIN = {("a", "b"), ("b", "c")}


def _jolts(random: Generator, shape: Shape) -> np.ndarray:
    return (random.random(shape) < 0.04) * random.choice([-1, 1], shape) * random.uniform(1, 3, shape)


def _cycle(random: Generator, shape: Shape, phase: float | np.ndarray = 0.0) -> np.ndarray:
    return np.sin(2 * np.pi * (np.arange(shape[1]) / 24 + phase)) + np.zeros(shape)


# Each gives an array by entity and sample.
MOVEMENTS = {
    "white": lambda random, shape: random.normal(size=shape),
    "walk": lambda random, shape: random.normal(size=shape).cumsum(1),
    "smooth": lambda random, shape: gaussian_filter1d(random.normal(size=shape), 3, mode="wrap") * 6,
    "kinks": lambda random, shape: _jolts(random, shape).cumsum(1).cumsum(1),
    "steps": lambda random, shape: _jolts(random, shape).cumsum(1),
    "spikes": _jolts,
}
NOISES = MOVEMENTS | {
    "AR": lambda random, shape: lfilter([1], [1, -0.9], random.normal(size=shape)),
    "heavy tails": lambda random, shape: random.standard_t(1.5, shape),
    "trends": lambda random, shape: random.normal(size=shape) + random.normal() * np.arange(shape[1]),
    "counts": lambda random, shape: random.poisson(0.3, shape).astype(float),
    "daily cycle": lambda random, shape: random.normal(size=shape) + 10 * _cycle(random, shape),
    "cycles out of phase": lambda random, shape: (
        random.normal(size=shape) + 30 ** random.random() * _cycle(random, shape, random.random())
    ),
    "noisier by day": lambda random, shape: random.normal(size=shape) * (1 + 4 * (_cycle(random, shape) > 0)),
    "unlike entities": lambda random, shape: random.normal(size=shape) * 3.0 ** (np.arange(shape[0]) % 5)[:, None],
}
NOISES["mixed"] = lambda random, shape: list(MOVEMENTS.values())[random.integers(len(MOVEMENTS))](random, shape)

SHAPES = {"1x400": (1, 400), "1x5000": (1, 5_000), "500x26": (500, 26)}


def table(readings: dict[str, np.ndarray]) -> pd.DataFrame:
    entities, length = next(iter(readings.values())).shape
    names, times = np.repeat([f"unit-{each}" for each in range(entities)], length), np.tile(np.arange(length), entities)
    return pd.DataFrame({"time": 3600 * times, "entity": names} | {key: each.ravel() for key, each in readings.items()})


def independent(random: Generator, noise: str, shape: Shape, readings: int = 20) -> pd.DataFrame:
    return table({name: NOISES[noise](random, shape) for name in ["y", *(f"x{each}" for each in range(readings))]})


def planted(
    random: Generator, movement: str, shape: Shape, noise: float = 0.1, readings: int = 20, shared: float = 1.0
) -> pd.DataFrame:
    """Copies of `y` at LEADS, of either sign and any scale, among others that move alike on their own."""
    longer = (shape[0], shape[1] + 4)
    source, columns = MOVEMENTS[movement](random, longer), {}
    for name in ["y", *(f"x{each}" for each in range(readings))]:
        own, lead = MOVEMENTS[movement](random, longer), LEADS.get(name, 0)
        if name == "y" or name in LEADS:
            own = np.where(random.random((shape[0], 1)) < (1 if name == "y" else shared), source, own)
        values = own[:, 2 + lead : 2 + lead + shape[1]] + random.normal(0, noise, shape)
        columns[name] = values * random.choice([-1, 1]) * 10 ** random.uniform(-6, 6)
    return table(columns)


def damaged(random: Generator, log: pd.DataFrame) -> pd.DataFrame:
    """A tenth of the values are lost. So are a twentieth of the rows, or else times are off by up to a step."""
    log = log.copy()
    log.iloc[:, 2:] = log.iloc[:, 2:].mask(random.random((len(log), log.shape[1] - 2)) < 0.1)
    if random.random() < 0.5:
        return log[random.random(len(log)) > 0.05]
    return log.assign(time=log["time"] + random.integers(0, 3600, len(log)))


def named(log: pd.DataFrame, reference: str = "y", **options: Any) -> set[tuple[str, str, int]]:
    found = forewarn.mine_factors(log, reference, **options)
    return set(zip(found["signal"], found["role"], found["lag"], strict=True))


def recovery(seed: int, runs: int = 20) -> None:
    random = np.random.default_rng(seed)
    for movement in MOVEMENTS:
        exact = {}
        for name, shape, options in (
            *((name, shape, {}) for name, shape in SHAPES.items()),
            ("noise 0.5", (1, 5_000), {"noise": 0.5}),
            ("30% shared", (500, 26), {"shared": 0.3}),
        ):
            exact[name] = sum(named(planted(random, movement, shape, **options)) == PLANTED for _ in range(runs))
        logs = (damaged(random, planted(random, movement, (1, 5_000))) for _ in range(runs))
        exact["damaged"] = sum(named(log) == PLANTED for log in logs)
        print(f"{movement}: exact, of {runs}: {exact}")


def chance(seed: int, runs: int = 20) -> None:
    random = np.random.default_rng(seed)
    for noise in NOISES:
        wrong = {
            name: sum(bool(named(independent(random, noise, shape))) for _ in range(runs))
            for name, shape in SHAPES.items()
        }
        logs = (damaged(random, independent(random, noise, (5, 1_000))) for _ in range(runs))
        wrong["damaged"] = sum(bool(named(log)) for log in logs)
        print(f"{noise}: anything named, of {runs}: {wrong}")


def chain(random: Generator, movement: str, length: int = 5_000) -> pd.DataFrame:
    """`a` lowers `b` three samples later, which raises `c` after five more. `d` is on its own."""
    a, d = NOISES[movement](random, (2, length + 8))
    noise = random.normal(0, 0.2 * min(a.std(), 2), (2, length + 8))
    b = noise[0] - np.roll(a, 3)
    readings = {"a": a, "b": b, "c": noise[1] + np.roll(b, 5), "d": d}
    return table({name: values[None, 8:] for name, values in readings.items()})


def edges(log: pd.DataFrame, **options: Any) -> set[tuple[str, str]]:
    found = forewarn.mine_influence(log, **options)
    return set(zip(found["from"], found["to"], strict=True))


def influence(seed: int, runs: int = 20) -> None:
    random = np.random.default_rng(seed)
    for movement in ("white", "AR", "smooth", "walk", "steps", "spikes"):
        found = [edges(chain(random, movement)) for _ in range(runs)]
        exact, wrong = sum(each == CHAIN for each in found), sum(not each <= CHAIN for each in found)
        print(f"a chain of {movement}: exact in {exact} of {runs}, a wrong edge in {wrong}")
    for noise in NOISES:
        logs = {name: [independent(random, noise, shape, 4) for _ in range(runs)] for name, shape in SHAPES.items()}
        wrong = {name: sum(bool(edges(log)) for log in each) for name, each in logs.items()}
        print(f"{noise}: any edge, of {runs}: {wrong}")


def speed(seed: int) -> None:
    random = np.random.default_rng(seed)
    log = planted(random, "spikes", (41_540, 27), readings=14)
    log.iloc[:, 2:] = (log.iloc[:, 2:] / log.iloc[:, 2:].std() * 10 + 100).round(2)
    named(log[:1_000])  # Loads the kernels.
    start = perf_counter()
    is_exact = named(log) == PLANTED
    print(f"{len(log):,} rows in a DataFrame: {perf_counter() - start:.2f} s, exact: {is_exact}")
    with tempfile.TemporaryDirectory() as folder:
        pa.csv.write_csv(pa.table(log), path := Path(folder, "log.csv"), pa.csv.WriteOptions(quoting_style="none"))
        command = [sys.executable, "-m", "forewarnd", "mine", "factors", path, "--reference", "y"]
        for _ in range(3):
            start = perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            print(f"the whole command, on {path.stat().st_size >> 20} MB of CSV: {perf_counter() - start:.2f} s")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    run_sections(__doc__, speed, recovery, chance, influence)
