"""Test chosen rules against chance, on time that they were not fitted to.

Beating warnings at random times would prove little: any alarm "predicts" any other on a machine that is busy, or only
sometimes running. So the warnings must beat one of two rivals that know when each entity is active. The first is the
same warnings at other times or, for entities too short-lived for that, at their other observations. It is blind if a
log is like clockwork. The second is time running backwards, which is blind if the precursor outlasts the onset.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import bdtrc

from forewarn.arrays import Bools
from forewarn.durations import DAY, FOREVER, NEVER
from forewarn.learning.features import HOURS_AFTER, Condition, Features
from forewarn.learning.scoring import Score
from forewarn.learning.selection import Rule
from forewarn.learning.trial import Trial
from forewarn.moments import Moments

# Each rival is met by all the rules, and by the first alone. Together that is under the 1% that a run may have.
_SIGNIFICANCE = 0.002

_SHIFTS = np.array([1.1, 2.2])  # In horizons.
_DAYS = np.array([-4, -3, -2, -1, 1, 2, 3, 4])


@dataclass(frozen=True)
class Proof:
    """`observations` are all but the target's. `mirrored_onsets` are those of the log read backwards."""

    later: Trial
    features: Features
    observations: Moments
    mirrored_onsets: Moments

    def holds_for(self, rules: list[Rule], tries: int) -> bool:
        rivals = self._against_other_times, self._against_its_mirror
        return any(chance(some) <= _SIGNIFICANCE / tries for chance in rivals for some in (rules, rules[:1]))

    def _against_any_moment(self, rules: list[Rule]) -> float:
        """The chance of being right so often, with warnings at random observations of the same entities."""
        real, rate = self._score(rules), 0.0
        entities = int(real.warned.entity.max(initial=0)) + 1
        for conditions in self._of_the_target(rules):
            pool = self.features.where(self.observations.between(self.later.start, self.later.end), conditions)
            pool = self.later.scorable(pool)
            hits, tries = (np.bincount(pool.entity, each, entities)[:entities] for each in (self._in_time(pool), None))
            rate = max(rate, (float((hits / tries.clip(1))[real.warned.entity].sum()) + 1) / (real.episodes + 1))
        return _chance_of_at_least(real.hits, real.episodes, rate)

    def _against_other_times(self, rules: list[Rule]) -> float:
        """With the same warnings a little earlier, a little later, or at the same time on other days."""
        real, horizon, rate = self._score(rules), self.later.target.horizon, 0.0
        for shifts in (-_SHIFTS * horizon, _SHIFTS * horizon, _DAYS * DAY * (horizon // DAY + 1)):
            moved = Moments.union([real.warned.later(int(shift)) for shift in shifts])
            moved = moved.between(self.later.start, self.later.end - horizon)
            is_alive = (self.observations.last_until(moved) > NEVER) & (self.observations.first_from(moved) < FOREVER)
            if is_alive.sum() < len(shifts) * real.episodes / 2:
                return self._against_any_moment(rules)
            for conditions in self._of_the_target(rules):
                in_time = self._in_time(self.later.scorable(self.features.where(moved[is_alive], conditions)))
                rate = max(rate, (int(in_time.sum()) + 1) / (len(in_time) + 1))
        return _chance_of_at_least(real.hits, real.episodes, rate)

    def _against_its_mirror(self, rules: list[Rule]) -> float:
        """With time running backwards."""
        same, anew = [], []
        for rule in rules:
            own = [each for each in rule.conditions if self.features.is_of_the_target(each)]
            others = self.features.where(rule.trigger.matches.later(rule.wait), [*set(rule.conditions) - {*own}])
            same.append(self._backwards.where(others.later(-rule.wait).mirrored().later(rule.wait), own))
            # Conditions can pick out the start of a shift, which has all of it ahead. Backwards they pick its end.
            timeless = [each for each in rule.conditions if self.features.columns[each.column, 0] != HOURS_AFTER]
            anew.append(self._backwards.where(rule.trigger.matches.mirrored().later(rule.wait), timeless))
        mirror = Trial(self.later.target, self.mirrored_onsets, -self.later.end, -self.later.start)
        forwards, backwards = self._score(rules).hits, max(mirror.score(*each).hits for each in (same, anew))
        return _chance_of_at_least(forwards, forwards + backwards, 0.5)

    def _of_the_target(self, rules: list[Rule]) -> set[tuple[Condition, ...]]:
        """What the rules ask of the target's own past, which a rival may ask too."""
        return {
            (),
            *(tuple(each for each in rule.conditions if self.features.is_of_the_target(each)) for rule in rules),
        }

    def _score(self, rules: list[Rule]) -> Score:
        return self.later.score(*(rule.warnings for rule in rules))

    def _in_time(self, moments: Moments) -> Bools:
        notice = self.later.onsets.first_from(moments) - moments.time
        return (self.later.target.lead <= notice) & (notice <= self.later.target.horizon)

    @cached_property
    def _backwards(self) -> Features:
        return self.features.mirrored(self.later.end)


def _chance_of_at_least(successes: int, tries: int, probability: float) -> float:
    return float(bdtrc(successes - 1, tries, probability))
