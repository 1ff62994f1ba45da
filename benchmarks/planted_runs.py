"""Simulated labelled runs with a planted chronicle: A, then B 10 to 20 later, then C 30 to 50 after that."""

from string import ascii_uppercase

import numpy as np
import pandas as pd

TRUTH = {("A", "B"): (10, 20), ("B", "C"): (30, 50)}


def planted_runs(
    seed: int,
    bad: int = 500,
    good: int = 500,
    length: int = 30,
    in_readings: bool = False,
    noise_names: str = ascii_uppercase[:15],
) -> tuple[pd.DataFrame, dict[str, str]]:
    """80% of the bad runs hold it, in time or else in the reading `heat`. 80% of the good hold A, B and C anywhere."""
    random, runs, span = np.random.default_rng(seed), bad + good, 1000 * length // 30
    events = random.choice(list(noise_names), (runs, length))
    times, heat = random.integers(span, size=(runs, length)), random.uniform(0, span, (runs, length)).round(1)
    holds = np.concatenate([np.arange(size) < 0.8 * size for size in (bad, good)])
    events[holds, :3] = list("ABC")
    planted = np.flatnonzero(holds[:bad])
    steps = [random.integers(low, high + 1, len(planted)) for low, high in ((0, span - 71), *TRUTH.values())]
    (heat if in_readings else times)[planted, :3] = np.cumsum(steps, axis=0).T
    names = np.array([f"run-{number}" for number in random.permutation(runs)])
    log = pd.DataFrame({"time": times.ravel(), "entity": names.repeat(length), "event": events.ravel()})
    labels = dict(zip(names.tolist(), ["bad"] * bad + ["good"] * good, strict=True))
    return log.assign(heat=heat.ravel()) if in_readings else log, labels


def is_found(found: pd.DataFrame, in_readings: bool = False) -> bool:
    """Whether it comes first, with each bound within 2 of the truth, among at most 5 results for its class."""
    if found.empty or found.label[0] != "bad" or (found.label == "bad").sum() > 5:
        return False
    steps, bounds = found.steps[0], {}
    for each in found.constraints[0]:
        delay = [pd.Timedelta(side).total_seconds() for side in each.get("delay", ())]
        bounds[steps[each["from"]], steps[each["to"]]] = each.get("change", {}).get("heat") if in_readings else delay
    is_close = (
        bounds.get(pair) and np.abs(np.subtract(bounds[pair], truth)).max() <= 2 for pair, truth in TRUTH.items()
    )
    return sorted(steps.values()) == list("ABC") and all(is_close)
