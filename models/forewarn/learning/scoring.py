"""The score that users feel.

A warning opens an episode that lasts until the next onset or for the horizon, and further warnings inside it are free.
The episode is a hit if that onset comes at least `lead` after the warning. Precision is hits over episodes, and recall
is hits over onsets. An episode that is interrupted first ends there, and counts neither for nor against.
"""

from dataclasses import dataclass

import numpy as np

from forewarn.arrays import Bools, Ints
from forewarn.durations import FOREVER
from forewarn.jit import kernel
from forewarn.learning.interruptions import Interruptions
from forewarn.moments import Moments
from forewarn.patterns.model import Target


@dataclass(frozen=True)
class Score:
    warned: Moments  # The warnings that opened an episode.
    is_hit: Bools
    onsets: int
    notices: Ints  # How long before its onset each hit came.
    averted: int = 0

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


def is_interrupted(warnings: Moments, interrupted: Ints, closing: Ints, target: Target) -> Bools:
    """By when each is interrupted, and when it would otherwise be settled. Within an instant, an onset comes first."""
    return (interrupted < closing) & (interrupted - warnings.time <= target.horizon)


def score(
    warnings: Moments,
    onsets: Moments,
    target: Target,
    run_ends: Moments | None = None,
    interruptions: Interruptions | None = None,
) -> Score:
    """All are already cut to the span that is scored. With `run_ends`, an episode also ends with its run."""
    coming = onsets.first_from(warnings)
    closing = coming if run_ends is None else run_ends.first_from(warnings)
    opens = np.empty(len(warnings), np.bool_)
    interrupted = interruptions.first_from(warnings) if interruptions else None
    ending, averted = closing if interrupted is None else np.minimum(closing, interrupted), 0
    _mark_episodes(warnings.entity, warnings.time, ending, target.horizon, opens)
    if interrupted is not None:
        # An event that averts a run's end does so before that end expires the alert.
        settled = np.where(coming == closing, closing, closing + 1)
        is_averted = opens & is_interrupted(warnings, interrupted, settled, target)
        opens, averted = opens & ~is_averted, int(is_averted.sum())
    notices = (coming - warnings.time)[opens]
    is_hit = ((coming == closing) & (coming < FOREVER))[opens] & (target.lead <= notices) & (notices <= target.horizon)
    return Score(warnings[opens], is_hit, len(onsets), notices[is_hit], averted)


@kernel
def _mark_episodes(entity: Ints, time: Ints, coming: Ints, horizon: int, opens: Bools) -> None:
    open_until = 0
    for warning in range(len(time)):
        opens[warning] = warning == 0 or entity[warning] != entity[warning - 1] or time[warning] > open_until
        if opens[warning]:
            open_until = min(coming[warning], time[warning] + horizon)
