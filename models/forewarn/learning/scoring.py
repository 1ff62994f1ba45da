"""The score that users feel.

A warning opens an episode that lasts until the next onset or for the horizon, and further warnings inside it are free.
The episode is a hit if that onset comes at least `lead` after the warning. Precision is hits over episodes, and recall
is hits over onsets.
"""

from dataclasses import dataclass

import numpy as np

from forewarn.arrays import Bools, Ints
from forewarn.durations import FOREVER
from forewarn.jit import kernel
from forewarn.moments import Moments
from forewarn.patterns.model import Target


@dataclass(frozen=True)
class Score:
    warned: Moments  # The warnings that opened an episode.
    is_hit: Bools
    onsets: int
    notices: Ints  # How long before its onset each hit came.

    @property
    def episodes(self) -> int:
        return len(self.warned)

    @property
    def hits(self) -> int:
        return len(self.notices)

    @property
    def precision(self) -> float:
        return self.hits / max(self.episodes, 1)

    @property
    def recall(self) -> float:
        return self.hits / max(self.onsets, 1)

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(self.episodes + self.onsets, 1)


def score(warnings: Moments, onsets: Moments, target: Target, run_ends: Moments | None = None) -> Score:
    """All are already cut to the span that is scored. With `run_ends`, an episode also ends with its run."""
    coming = onsets.first_from(warnings)
    closing = coming if run_ends is None else run_ends.first_from(warnings)
    opens = np.empty(len(warnings), np.bool_)
    _mark_episodes(warnings.entity, warnings.time, closing, target.horizon, opens)
    notices = (coming - warnings.time)[opens]
    is_hit = ((coming == closing) & (coming < FOREVER))[opens] & (target.lead <= notices) & (notices <= target.horizon)
    return Score(warnings[opens], is_hit, len(onsets), notices[is_hit])


@kernel
def _mark_episodes(entity: Ints, time: Ints, coming: Ints, horizon: int, opens: Bools) -> None:
    open_until = 0
    for warning in range(len(time)):
        opens[warning] = warning == 0 or entity[warning] != entity[warning - 1] or time[warning] > open_until
        if opens[warning]:
            open_until = min(coming[warning], time[warning] + horizon)
