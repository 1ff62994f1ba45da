"""Level shifts: river's Page-Hinkley test, on values standardised by what the entity has shown since its last shift.

The detector's own thresholds assume unit noise, so alone it would be deaf to a small sensor and chatter on a large one.
"""

import math
from collections.abc import Iterator
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any, Final

from forewarn.arrays import Floats

SHIFT_MEMORY: Final = 11

_WARM_UP = 50
_WILDEST = 3.0

# With this, steady noise raises about one event in a million samples.
_EVIDENCE = 15.0


def find_shifts(memory: Floats, values: list[float], size: float) -> Iterator[tuple[int, bool]]:
    """The place of each shift among one entity's next values, and whether it is upwards. `memory` is NaN at first."""
    from river.stats import Mean

    detector = _page_hinkley()(min_instances=1, delta=size / 2, threshold=_EVIDENCE / size, alpha=1.0)
    count, mean, squares, steps, last, *saved = [0.0] * SHIFT_MEMORY if math.isnan(memory[0]) else memory.tolist()
    # river has no way to save a detector but pickling, so its few numbers are set directly.
    detector._x_mean = Mean._from_state(*saved[:2])
    detector._sum_increase, detector._min_increase, detector._sum_decrease, detector._max_decrease = saved[2:]
    for place, value in enumerate(values):
        if count >= _WARM_UP:
            spread, deviation = math.sqrt(squares / count), value - mean
            if squares:
                # Where a sample is like the last, each brings less news: this is √((1 + r) / (1 − r)).
                ratio = 4 * squares / steps - 1
                news = deviation / (spread * math.sqrt(ratio) if ratio > 1 else spread)
                if abs(deviation) > _WILDEST * spread:
                    # One wild value must neither be a shift nor hide one.
                    news, value = max(-_WILDEST, min(news, _WILDEST)), mean + math.copysign(_WILDEST * spread, news)
                detector.update(news)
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


@cache
def _page_hinkley() -> Any:
    """river's class, from its own module. Importing `river.drift` brings in all of scipy.stats, for other detectors."""
    import river

    spec = spec_from_file_location("page_hinkley", Path(river.__file__).parent / "drift" / "page_hinkley.py")
    assert spec is not None
    assert spec.loader is not None
    spec.loader.exec_module(module := module_from_spec(spec))
    return module.PageHinkley
