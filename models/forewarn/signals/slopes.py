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
    """Take a sample `interval` after the last. The detector's memory starts `at` that place, and is NaN at first.

    `least` is for evenly spaced samples, and grows as a longer step magnifies the noise of the slope before it.
    """
    before, slope = memory[at + _SLOPE], (value - memory[at + _VALUE]) / interval
    stretch = interval / memory[at + _INTERVAL]
    memory[at + _VALUE], memory[at + _SLOPE], memory[at + _INTERVAL] = value, slope, interval
    change = slope - before
    is_above_noise = (change * interval) ** 2 > least**2 * (1 + stretch + stretch**2) / 3
    if not (is_above_noise and np.abs(change) >= rate * np.abs(before)):
        return NO_BEND
    return ACCELERATING if change * before >= 0 else DECELERATING
