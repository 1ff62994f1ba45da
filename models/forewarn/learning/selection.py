"""Choose a few rules on the score that users feel. A rule is a trigger, a wait, and conditions that must hold then."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from forewarn.arrays import Floats, Ints
from forewarn.learning.features import Condition, Features
from forewarn.learning.refinement import Sample, price
from forewarn.learning.trial import Trial, worth
from forewarn.learning.triggers import Trigger
from forewarn.moments import Moments
from forewarn.threads import Progress, on_all_cores

MOST_PATTERNS = 10

_WAITS_IN_HORIZONS = (0.03, 0.1, 0.3, 0.6, 1, 1.5, 2.2, 3.3, 5)
_CELLS = 200_000_000
_MOST_ROWS, _FEWEST_ROWS = 12_000, 1_500
_FEWEST_HITS = 3

# Of the starts that promised most when last refined, so many are refined again for each rule, and so many scored.
_REFINED = 40
_SCORED = 12

# In conditions. A step costs less, because the evidence of an alert shows it.
_PRICE_OF_A_RULE = 0.3
_PRICE_OF_A_STEP = 0.6
_PRICE_OF_A_WAIT = 1.0


@dataclass(frozen=True, eq=False)
class Rule:
    trigger: Trigger
    wait: int
    conditions: tuple[Condition, ...]
    warnings: Moments

    @property
    def size(self) -> float:
        return _size(self.trigger, self.wait) + len(self.conditions)


@dataclass(eq=False)
class _Start:
    trigger: Trigger
    wait: int
    sample: Sample
    promise: float = np.inf
    conditions: list[Condition] = field(default_factory=list)


class _Offer(NamedTuple):
    """`sure_gain` is what the rule adds after its price, less a standard error over periods of time.

    A plant changes, and a rule that was good in one period alone is unlikely to be good in the next.
    """

    pays: bool
    sure_gain: float
    rule: Rule

    def rank(self) -> tuple[bool, float]:
        return self.pays, self.sure_gain


class Choice(NamedTuple):
    """`rules` are the best set on the fitted time. `others` has those too, and all that came close."""

    rules: list[Rule]
    others: list[Rule]


def choose(triggers: Sequence[Trigger], features: Features, trial: Trial, progress: Progress) -> Choice:
    """Add whichever rule is worth most, after a price for its size, until none is worth anything."""
    chooser = _Chooser(features, trial)
    rules = chooser.choose(triggers, progress)
    when_quiet = (Condition(0, True, int(np.searchsorted(features.ladder, max(trial.target.quiet, 1)))),)
    plain = [Rule(each, 0, when_quiet, features.where(each.matches, when_quiet)) for each in triggers if each.may_wait]
    return Choice(rules, [*chooser.offered.values(), *plain])


class _Chooser:
    def __init__(self, features: Features, trial: Trial) -> None:
        self._features, self._trial, self._rows = features, trial, _MOST_ROWS
        self.offered: dict[object, Rule] = {}
        self._rules: list[Rule] = []
        self._together = Moments.union([])
        self._score, self._goal = trial.score(self._together), trial.goal

    def choose(self, triggers: Sequence[Trigger], progress: Progress) -> list[Rule]:
        waits = on_all_cores(self._waits_of, triggers)
        pairs = [(trigger, wait) for trigger, own in zip(triggers, waits, strict=True) for wait in own]
        self._rows = int(np.clip(_CELLS // max(len(pairs) * len(self._features.columns), 1), _FEWEST_ROWS, _MOST_ROWS))
        starts, tried = list(on_all_cores(self._start, pairs)), set(pairs)
        fresh = starts
        while starts and len(self._rules) < MOST_PATTERNS:
            progress("choosing patterns", len(self._rules), MOST_PATTERNS)
            fresh = self._refined(fresh)
            nearby = [pair for each in fresh[:3] for pair in self._with_other_waits(each) if pair not in tried]
            tried.update(nearby)
            more = self._refined(list(on_all_cores(self._start, dict.fromkeys(nearby))))
            starts, fresh = starts + more, sorted(fresh + more, key=lambda each: -each.promise)
            offers = [offer for own in on_all_cores(self._scored, fresh[:_SCORED]) for offer in own]
            self.offered |= {(rule.trigger, rule.wait, frozenset(rule.conditions)): rule for _, _, rule in offers}
            best = max(offers, key=_Offer.rank)
            if not best.pays:
                break
            self._add(best.rule)
            fresh = sorted(starts, key=lambda each: -each.promise)[: _REFINED if len(self._rules) > 1 else None]
        return self._rules

    def _add(self, rule: Rule) -> None:
        self._rules.append(rule)
        self._together = Moments.union([self._together, rule.warnings.between(self._trial.start, self._trial.end)])
        self._score = self._trial.score(self._together)
        self._goal = self._goal._replace(hits=float(self._score.hits), episodes=float(self._score.episodes))

    def _waits_of(self, trigger: Trigger) -> list[int]:
        """Those after which it could warn of a fair share of the onsets that it could at best."""
        target, moments = self._trial.target, trigger.matches.between(self._trial.start, self._trial.end)
        notices = np.sort(self._trial.onsets.first_from(moments) - moments.time)
        ladder = np.append(0, self._features.ladder)
        in_time = np.searchsorted(notices, ladder + target.horizon, "right") - np.searchsorted(
            notices, ladder + target.lead
        )
        places = {0}
        if trigger.may_wait:
            places |= {
                int(np.argmax(in_time)),
                *self._places_of(np.array(_WAITS_IN_HORIZONS) * target.horizon).tolist(),
            }
        enough = max(_FEWEST_HITS, min(in_time.max(), len(self._trial.onsets)) / 20)
        return [int(ladder[place]) for place in sorted(places) if in_time[place] >= enough]

    def _with_other_waits(self, start: _Start) -> list[tuple[Trigger, int]]:
        ladder, horizon = np.append(0, self._features.ladder), self._trial.target.horizon
        if start.wait:
            places = (np.searchsorted(ladder, start.wait) + np.array([-3, -2, -1, 1, 2, 3])).clip(1, len(ladder) - 1)
        else:
            places = self._places_of(np.array(_WAITS_IN_HORIZONS[:5]) * horizon)
        return [(start.trigger, wait) for wait in ladder[places].tolist()]

    def _places_of(self, waits: Floats) -> Ints:
        return (np.searchsorted(self._features.ladder, waits) + 1).clip(max=len(self._features.ladder))

    def _start(self, pair: tuple[Trigger, int]) -> _Start:
        return _Start(*pair, Sample.of(pair[0].matches.later(pair[1]), self._trial, self._features, self._rows))

    def _refined(self, starts: list[_Start]) -> list[_Start]:
        def refine(start: _Start) -> _Start:
            value, start.conditions = start.sample.beside(self._score, self._trial).refine(self._goal)
            least_price = price(self._goal, 0, 0) * _size(start.trigger, start.wait)
            start.promise = value - worth(self._goal, 0.0, 0.0) - least_price - start.trigger.luck
            return start

        return sorted(on_all_cores(refine, starts), key=lambda each: -each.promise)

    def _scored(self, start: _Start) -> list[_Offer]:
        """Groups only stand for episodes, so each condition must also pay on the real score."""

        def scored(conditions: Sequence[Condition]) -> _Offer:
            warnings = self._features.where(start.trigger.matches.later(start.wait), conditions)
            rule, result = (
                Rule(start.trigger, start.wait, tuple(conditions), warnings),
                self._trial.score(self._together, warnings),
            )
            added = result.hits - self._goal.hits, result.episodes - self._goal.episodes
            gains = self._trial.worth_by_period(result) - before
            doubt = gains.std(ddof=1) / np.sqrt(len(gains))
            cost = rule.size * price(self._goal, *added) + rule.trigger.luck
            gain = worth(self._goal, *added) - worth(self._goal, 0.0, 0.0) - cost
            return _Offer(gain > 0, gain - float(doubt), rule)

        before = self._trial.worth_by_period(self._score)
        offers = [scored(start.conditions)]
        for dropped in start.conditions[::-1]:
            kept = max(offers, key=_Offer.rank).rule.conditions
            # First, so that the simpler wins a tie.
            offers.insert(0, scored([each for each in kept if each != dropped]))
        return offers


def _size(trigger: Trigger, wait: int) -> float:
    return _PRICE_OF_A_RULE + _PRICE_OF_A_STEP * (len(trigger.steps) - 1) + _PRICE_OF_A_WAIT * bool(wait)
