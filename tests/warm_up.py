"""Fill Numba's cache, so that parallel tests do not each compile the same kernels while their daemons wait."""

from concurrent.futures import ProcessPoolExecutor

import pandas as pd

import forewarn
from benchmarks.planted_runs import planted_runs
from forewarnd.demo import plant


def _log():
    return plant.simulate(pd.Timestamp("2026-01-01", tz="UTC"), 10, seed=1, sensors=True)


def _warnings():
    log = _log()
    forewarn.replay(log, forewarn.learn(log, plant.TARGET, horizon="30m"))


def _miners():
    log, (runs, labels) = _log(), planted_runs(0, 30, 30)
    forewarn.mine_chronicles(runs, labels)
    forewarn.classify(runs, labels)
    forewarn.mine_sequences(runs, 0.9, closed=True, max_length=2)
    forewarn.mine_factors(log, "current")


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        for job in [pool.submit(_warnings), pool.submit(_miners)]:
            job.result()
