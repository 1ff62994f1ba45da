"""Slope-rate events (Kooptiwoot and Salam, 2004): the rate θ = (next slope − slope) / slope is large."""

from typing import Final

import numpy as np

from forewarn.arrays import Floats
from forewarn.jit import kernel

NO_BEND: Final = -1
DECELERATING: Final = 0
ACCELERATING: Final = 1

_VALUE: Final = 0
_SLOPE: Final = 1
_INTERVAL: Final = 2
SLOPE_MEMORY: Final = 3


@kernel
def bend(memory: Floats, at: int, interval: float, value: float, rate: float, least: float) -> int:
    """Take a sample `interval` after the last. The detector's memory starts `at` that place, and is NaN at first."""
    way, size = measure_bend(memory, at, interval, value, rate)
    return way if size > least else NO_BEND


@kernel
def measure_bend(memory: Floats, at: int, interval: float, value: float, rate: float) -> tuple[int, float]:
    """The way that the slope turned at the last sample, if by `rate`, and how far this one is off the line.

    That size is for evenly spaced samples: it is scaled down where a longer step magnifies the noise of the slope
    before it. It is NaN until there are three samples, and an interval of NaN starts afresh.
    """
    before, slope = memory[at + _SLOPE], (value - memory[at + _VALUE]) / interval
    stretch = interval / memory[at + _INTERVAL]
    memory[at + _VALUE], memory[at + _SLOPE], memory[at + _INTERVAL] = value, slope, interval
    change = slope - before
    size = np.abs(change) * interval
    if stretch != 1:
        size *= np.sqrt(3 / (1 + stretch + stretch**2))
    way = ACCELERATING if np.sign(change) * before >= 0 else DECELERATING
    return (way if np.abs(change) >= rate * np.abs(before) else NO_BEND), size
