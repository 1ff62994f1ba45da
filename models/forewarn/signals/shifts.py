"""Level shifts: river's Page-Hinkley test, on values standardised by what the entity has shown since its last shift.

The detector's own thresholds assume unit noise, so alone it would be deaf to a small sensor and chatter on a large one.
"""

import math
from collections.abc import Iterator
from typing import Final

from forewarn.arrays import Floats

SHIFT_MEMORY: Final = 11

_WARM_UP = 50
_WILDEST = 3.0

# With this, steady noise raises about one event in 10 million samples.
_EVIDENCE = 15.0


def find_shifts(memory: Floats, values: list[float], size: float) -> Iterator[tuple[int, bool]]:
    """The place of each shift among one entity's next values, and whether it is upwards. `memory` is NaN at first."""
    from river.drift import PageHinkley  # It takes a second to import.
    from river.stats import Mean

    detector = PageHinkley(min_instances=1, delta=size / 2, threshold=_EVIDENCE / size, alpha=1.0)
    count, mean, squares, steps, last, *saved = [0.0] * SHIFT_MEMORY if math.isnan(memory[0]) else memory.tolist()
    # river has no way to save a detector but pickling, so its few numbers are set directly.
    detector._x_mean = Mean._from_state(*saved[:2])
    detector._sum_increase, detector._min_increase, detector._sum_decrease, detector._max_decrease = saved[2:]
    for place, value in enumerate(values):
        if count >= _WARM_UP:
            spread, deviation = math.sqrt(squares / count), value - mean
            if squares:
                # One wild value must neither be a shift nor hide one.
                deviation = max(-_WILDEST * spread, min(deviation, _WILDEST * spread))
                value = mean + deviation
                # Where a sample is like the last, each brings less news: this is √((1 + r) / (1 − r)).
                inertia = math.sqrt(max(4 * squares / steps - 1, 1))
                detector.update(deviation / (spread * inertia))
            else:
                detector.update(deviation and math.copysign(_WILDEST, deviation))
            if detector.drift_detected:
                yield place, deviation > 0
                detector = detector.clone()
                detector._min_increase = detector._max_decrease = 0.0
                count = mean = squares = steps = 0.0
                continue
            if not squares and deviation:
                # A reading that was constant has either moved or begun to flicker. Only its return shows noise.
                last = value
                continue
            squares = squares or (value - last) ** 2
        steps += (value - last) ** 2 * (count > 0)
        count, last, deviation = count + 1, value, value - mean
        mean += deviation / count
        squares += deviation * (value - mean)
    sums = detector._sum_increase, detector._min_increase, detector._sum_decrease, detector._max_decrease
    memory[:] = count, mean, squares, steps, last, detector._x_mean.n, detector._x_mean.get(), *sums
