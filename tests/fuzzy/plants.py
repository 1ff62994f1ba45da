"""Simulated plants whose structure is known. `y(1)` is the output one sample ago; `u` and `v` are inputs."""

from math import cos, exp, sin, tanh

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import forewarn

PUBLIC = {"furnace": "co2", "cstr": "concentration", "exchanger": "temperature"}

SYSTEMS = {
    "first order": lambda y, u, v: 0.7 * y(1) + 0.5 * u(3),
    "second order": lambda y, u, v: 1.2 * y(1) - 0.5 * y(2) + 0.6 * u(2) + 0.3 * u(5),
    "slow": lambda y, u, v: 0.98 * y(1) + 0.2 * u(6),
    "two inputs": lambda y, u, v: 0.5 * y(2) + u(1) - 0.4 * v(4),
    "square": lambda y, u, v: 0.5 * y(1) + u(3) ** 2,
    "bilinear": lambda y, u, v: 0.4 * y(1) * u(2) + 0.8 * u(1),
    "product of inputs": lambda y, u, v: u(2) * v(5),
    "sine": lambda y, u, v: 0.8 * sin(y(1)) + sin(2 * u(3)),
    "rational": lambda y, u, v: y(1) / (1 + y(1) ** 2) + u(3) ** 3,
    "saturated input": lambda y, u, v: 0.6 * y(1) + max(-0.5, min(0.5, u(4))),
    "saturated sum": lambda y, u, v: tanh(0.9 * y(1) + 1.5 * u(3)),
    "modulated": lambda y, u, v: 0.8 * y(1) * cos(u(3)) + 0.5 * exp(-(u(3) ** 2)),
}

noise_kinds = {
    "normal": (lambda rng, shape: rng.normal(size=shape), 6),
    "heavy tails": (lambda rng, shape: rng.standard_t(2, shape), 6),
    "rare flags": (lambda rng, shape: 1.0 * (rng.random(shape) < 0.05), 6),
    "independent": (lambda rng, shape: rng.normal(size=shape), 0),
    "unrelated drifts": (lambda rng, shape: rng.normal(size=shape).cumsum(axis=1), 0),
}


def log_of(readings):
    log = pd.DataFrame(readings)
    return log.assign(time=10 * log.index, entity="plant")


def simulate(system, seed, rows=1000, noise=0.1, colour="normal"):
    """A log with the readings y, u, v and w, and the regressors that the system used."""
    rng, rows = np.random.default_rng(seed), rows + 6
    inputs = rng.uniform(-1, 1, (3, rows)) if colour == "uniform" else rng.normal(size=(3, rows))
    if colour == "smooth":
        inputs = lfilter([0.44], [1, -0.9], inputs)
    if colour == "steps":
        inputs = rng.uniform(-1.5, 1.5, (3, rows)).repeat(5, axis=1)[:, :rows]
    readings, used = dict(zip("yuvw", [(noise * rng.normal(size=rows)).tolist(), *inputs.tolist()], strict=True)), set()
    past = [lambda lag, name=name: used.add((name, lag)) or readings[name][now - lag] for name in "yuv"]
    for now in range(6, rows):
        readings["y"][now] += system(*past)
    return log_of({name: values[6:] for name, values in readings.items()}), used


def first_structure(log, output="y", **options):
    found = forewarn.mine_structure(log, output, top=1, **options)
    return {tuple(each) for regressors in found["regressors"] for each in regressors}


def arx_error(log, output, regressors=None):
    """One step ahead on the last 30%, by default with every reading at lags 1 to 6."""
    regressors = regressors or [(name, lag) for name in log.select_dtypes(float) for lag in range(1, 7)]
    rows = np.column_stack([np.ones(len(log)), *(log[name].shift(lag) for name, lag in regressors)])[6:]
    target, cut = log[output].to_numpy()[6:], int(0.7 * len(rows))
    return np.sqrt(np.mean((rows[cut:] @ np.linalg.lstsq(rows[:cut], target[:cut])[0] - target[cut:]) ** 2))
