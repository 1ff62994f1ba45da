"""Test chosen warnings against chance, on time that they were not fitted to.

Beating warnings at random times would prove little: any alarm "predicts" any other on a machine that is busy, or only
sometimes running. So the warnings must beat one of two rivals that know when each entity is active. Each rival is blind
where the other sees: the first if a log holds little but the precursor, the second if the precursor outlasts the onset.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import bdtrc

from forewarn.durations import NEVER
from forewarn.learning.scoring import Score
from forewarn.learning.selection import Candidate, Trial
from forewarn.moments import Moments

# Half of the 1% that a whole run may have.
_SIGNIFICANCE = 0.005

# However strong the fitted time, the unseen time must point the same way.
_LEANING = 0.15


def score_of(chosen: list[Candidate], trial: Trial) -> Score:
    return trial.score(Moments.union([trial.warnings(each.matches, each.when_quiet) for each in chosen]))


def beats_other_events(chosen: list[Candidate], later: Trial, other_events: Moments) -> bool:
    """Whether they are right more often than warnings at random events, other than the target, of the same entities."""
    real = score_of(chosen, later)
    rate = _hit_rate_of_any_event(real.warned, other_events, later)
    return _chance_of_at_least(real.hits, real.episodes, rate) <= _SIGNIFICANCE


def beats_its_mirror(chosen: list[Candidate], later: Trial, mirrored_onsets: Moments, candidates: int) -> bool:
    """Whether they are right more often than they would be with time running backwards.

    A few onsets cannot show that, so the fitted time counts too, corrected for every choice that could have been made.
    """

    def hits_both_ways(trial: Trial) -> tuple[int, int]:
        mirror = Trial(trial.target, trial.target_events.mirrored(), mirrored_onsets, -trial.end, -trial.start)
        backwards = score_of([replace(each, matches=each.matches.mirrored()) for each in chosen], mirror)
        return score_of(chosen, trial).hits, backwards.hits

    def chance(forwards: int, backwards: int) -> float:
        return _chance_of_at_least(forwards, forwards + backwards, 0.5)

    unseen = chance(*hits_both_ways(later))
    overall = chance(*hits_both_ways(replace(later, start=NEVER))) * math.comb(candidates, len(chosen))
    return min(unseen, overall) <= _SIGNIFICANCE / 2 and unseen <= _LEANING


def _hit_rate_of_any_event(warned: Moments, events: Moments, trial: Trial) -> float:
    """How often these warnings would be right, had each come with a random event of its entity."""
    entities, rates = int(warned.entity.max(initial=0)) + 1, []
    for when_quiet in (False, True):
        pool = trial.warnings(events, when_quiet)
        notice = trial.onsets.first_from(pool) - pool.time
        hits = np.bincount(pool.entity, (trial.target.lead <= notice) & (notice <= trial.target.horizon), entities)
        rates.append(hits[:entities] / np.bincount(pool.entity, minlength=entities)[:entities].clip(1))
    return float(np.max([rate[warned.entity].sum() for rate in rates]) / max(len(warned), 1))


def _chance_of_at_least(successes: int, tries: int, probability: float) -> float:
    return float(bdtrc(successes - 1, tries, probability))
