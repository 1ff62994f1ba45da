"""Signals against a river loop, and false shifts: python -m benchmarks.signals [--seed N] [SECTION...]."""

import math
from collections import defaultdict
from collections.abc import Callable
from time import process_time
from typing import Any

import numpy as np
from river import stats
from scipy.signal import lfilter

from benchmarks.sections import run_sections
from forewarn.durations import SECOND
from forewarn.engine import Engine
from forewarn.observations.batch import NO_EVENT, Batch
from forewarn.patterns.model import Model
from forewarn.replaying import drive
from forewarn.signals.language import Signal
from forewarn.signals.stage import derive

ENTITIES, READINGS, ROUNDS = 20, 1_000_000, 3
SMOOTH, LEVEL, DEADBAND, RATE, LEAST = 5, 0.9, 0.3, 1.5, 7.5

STEADY = {
    "normal": lambda random, count: random.normal(size=count),
    "heavy-tailed": lambda random, count: random.standard_t(2, count),
    "skewed": lambda random, count: random.lognormal(size=count),
    "autocorrelated 0.9": lambda random, count: lfilter([0.19**0.5], [1, -0.9], random.normal(size=count)),
    "autocorrelated 0.99": lambda random, count: lfilter([0.0199**0.5], [1, -0.99], random.normal(size=count)),
    "quantised": lambda random, count: random.normal(size=count).round(),
    "flickering": lambda random, count: random.normal(0, 0.2, count).round(),
}
SCALES = (1e-9, 1e-3, 1, 1e3, 1e9)


def log_of(readings: dict[str, np.ndarray], entities: int) -> Batch:
    """Each entity has a row a second."""
    rows, names = np.arange(len(readings["r0"])), [f"unit-{each}" for each in range(entities)]
    return Batch(rows // entities * SECOND, rows % entities, np.full(len(rows), NO_EVENT), names, [], readings)


def signals_of(reading: str) -> list[dict[str, Any]]:
    return [
        {"reading": reading, "event": f"{reading}.high", "smooth": f"{SMOOTH}s", "above": LEVEL, "deadband": DEADBAND},
        {"reading": reading, "event": reading, "slope": {"rate": RATE, "least": LEAST}},
    ]


class RiverSensor:
    """The same threshold and slope. It does less: samples must be evenly spaced, with none missing or simultaneous."""

    def __init__(self) -> None:
        self.mean, self.last = stats.EWMean(1 - math.exp(-1 / SMOOTH)), stats.Shift(1)
        self.mean.update(0.0)
        self.unfilled, self.slope, self.is_high = 1.0, None, False


def river_loop(rows: list[tuple[int, int, dict[str, float]]]) -> list[tuple[int, int, str]]:
    sensors, events, decay = defaultdict(lambda: defaultdict(RiverSensor)), [], math.exp(-1 / SMOOTH)
    for time, entity, readings in rows:
        own = sensors[entity]
        for name, value in readings.items():
            sensor = own[name]
            sensor.mean.update(value)
            sensor.unfilled *= decay
            is_high = sensor.mean.get() / (1 - sensor.unfilled) > (LEVEL - DEADBAND if sensor.is_high else LEVEL)
            if is_high != sensor.is_high and time >= SMOOTH * SECOND:
                sensor.is_high = is_high
                events.append((time, entity, f"{name}.high" if is_high else f"{name}.high.cleared"))
            sensor.last.update(value)
            if (last := sensor.last.get()) is not None:
                before, sensor.slope = sensor.slope, value - last
                change = 0 if before is None else sensor.slope - before
                if abs(change) > LEAST and abs(change) >= RATE * abs(before):
                    events.append((time, entity, f"{name}.{'ac' if change * before >= 0 else 'de'}celerating"))
    return events


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = process_time()
    result = work(*arguments)
    return process_time() - start, result


def speed(seed: int) -> None:
    random = np.random.default_rng(seed)
    for width, order in ((1, "in turn"), (1, "shuffled"), (20, "shuffled"), (500, "shuffled")):
        log = log_of({f"r{each}": random.normal(size=READINGS // width) for each in range(width)}, ENTITIES)
        if order == "shuffled":
            log = log[random.permutation(len(log))].in_time_order()
        patterns = [{"name": "high", "steps": {"a": "r0.high"}}]
        model = Model.parse({"signals": [s for name in log.readings for s in signals_of(name)], "patterns": patterns})
        cells = np.column_stack(list(log.readings.values())).tolist()
        records = (dict(zip(log.readings, row, strict=True)) for row in cells)
        rows = list(zip(log.time.tolist(), log.entity.tolist(), records, strict=True))
        ratios, rates = [], []
        for _ in range(ROUNDS):
            peer, expected = timed(river_loop, rows)
            stage, made = timed(derive, log, model.signals)
            engine, outcomes = timed(list, drive(Engine(model), log))
            ratios.append((peer / stage, peer / engine))
            rates.append([READINGS / 1e6 / each for each in (peer, stage, engine)])
        found = zip(made.time.tolist(), made.entity.tolist(), (made.events[code] for code in made.event), strict=True)
        assert sorted(found) == sorted(expected)
        assert sum(len(outcome.event_lines()) for outcome in outcomes) == len(expected)
        print(
            "{} a row, entities {}, the same {:,} events. Millions of readings a CPU-second: river {:.1f}, "
            "signals {:.1f}, engine {:.1f}. That is {:.1f}x and {:.1f}x.".format(
                width, order, len(expected), *np.median(rates, axis=0), *np.median(ratios, axis=0)
            )
        )


def shifts_in(values: np.ndarray, entities: int) -> Batch:
    """`values` holds one entity after another."""
    log = log_of({"r0": values.reshape(entities, -1).T.ravel()}, entities)
    return derive(log, [Signal.parse({"reading": "r0", "shift": {}})])


def shifts(seed: int) -> None:
    random = np.random.default_rng(seed)
    count, steps, before = 200_000, 200, 300
    for name, noise in STEADY.items():
        false = [len(shifts_in((noise(random, count) + 100) * scale, 10)) for scale in SCALES]
        delays = []
        for size in (1, 3, 10):
            values = noise(random, steps * 2 * before).reshape(steps, -1)
            values[:, before:] += size
            made = shifts_in(values, steps)
            made = made[(made.time >= before * SECOND) & (made.event == 1)]
            late = made.time[np.unique(made.entity, return_index=True)[1]] // SECOND - before + 1
            delays.append(f"{size}: {len(late) / steps:.0%} in {np.median(late) if len(late) else math.nan:g}")
        print(f"{name}: false in {count:,} at each scale {false}; steps found, in median samples: {', '.join(delays)}")


if __name__ == "__main__":
    run_sections(__doc__, speed, shifts)
