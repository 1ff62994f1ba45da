"""A span of time on which warnings are scored, and what a score is worth to the user."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from forewarn.arrays import Floats
from forewarn.durations import DAY
from forewarn.jit import kernel
from forewarn.learning.interruptions import Interruptions
from forewarn.learning.scoring import Score, is_interrupted, score
from forewarn.moments import Moments
from forewarn.patterns.model import Target

# With a budget of false alarms, the rest of the aim is to miss little.
_WEIGHT_ON_A_BUDGET = 3.0

_PERIODS = 5


class Goal(NamedTuple):
    """To warn of `onsets`, beside warnings that already have `hits` in `episodes`. `weight` is the square of F's β."""

    onsets: float
    weight: float
    budget: float
    hits: float = 0.0
    episodes: float = 0.0


@kernel
def worth(goal: Goal, hits: float, episodes: float) -> float:
    """The F score with this many more, less the share by which false alarms are over their budget."""
    hits, episodes = hits + goal.hits, episodes + goal.episodes
    excess = max(episodes - hits - goal.budget, 0.0) / max(goal.budget, 1.0)
    return (1 + goal.weight) * hits / max(goal.weight * goal.onsets + episodes, 1e-9) - excess


@dataclass(frozen=True)
class Trial:
    target: Target
    all_onsets: Moments
    start: int
    end: int
    interruptions: Interruptions | None = None

    @cached_property
    def onsets(self) -> Moments:
        return self.all_onsets.between(self.start, self.end)

    @cached_property
    def goal(self) -> Goal:
        allowed, weight = self.target.false_alarms_a_day, self.target.recall_weight
        weight = weight or (1.0 if allowed is None else _WEIGHT_ON_A_BUDGET)
        budget = float("inf") if allowed is None else allowed * (self.end - self.start) / DAY
        return Goal(float(len(self.onsets)), weight**2, budget)

    def score(self, *warnings: Moments) -> Score:
        together = warnings[0] if len(warnings) == 1 else Moments.union(warnings)
        return score(together.between(self.start, self.end), self.onsets, self.target, None, self.interruptions)

    def scorable(self, moments: Moments) -> Moments:
        """Those at which a warning would turn out right or wrong."""
        if not self.interruptions:
            return moments
        interrupted, coming = self.interruptions.first_from(moments), self.onsets.first_from(moments)
        return moments[~is_interrupted(moments, interrupted, coming, self.target)]

    def worth_by_period(self, result: Score) -> Floats:
        """In each of a few stretches of the time, with as many onsets in each."""
        times, goal = np.sort(self.onsets.time), self.goal
        period = np.searchsorted(times[np.arange(1, _PERIODS) * len(times) // _PERIODS - 1], result.warned.time)
        own = Goal(goal.onsets / _PERIODS, goal.weight, np.inf)
        counts = (np.bincount(period, each, _PERIODS).astype(float) for each in (result.is_hit, None))
        return np.array([worth(own, hits, episodes) for hits, episodes in zip(*counts, strict=True)])

    def worth(self, *warnings: Moments) -> float:
        result = self.score(*warnings)
        return worth(self.goal, float(result.hits), float(result.episodes))
