"""Choose a few candidates on the score that users feel."""

from dataclasses import dataclass

import numpy as np

from forewarn.learning.scoring import Score, score
from forewarn.moments import Moments
from forewarn.patterns.model import Target
from forewarn.transitions.signatures import Chain

MOST_PATTERNS = 6

# What a pattern must add to F1 for each of its steps, in hits' worth but never below the floor.
_HITS_FOR_A_STEP = 2
_LEAST_GAIN = 0.005


@dataclass(frozen=True)
class Candidate:
    """`when_quiet` adds the condition that the target is not already under way."""

    chain: Chain
    when_quiet: bool
    matches: Moments


@dataclass(frozen=True)
class Trial:
    """A span of time on which warnings are scored."""

    target: Target
    target_events: Moments
    onsets: Moments
    start: int
    end: int

    def warnings(self, matches: Moments, when_quiet: bool) -> Moments:
        matches = matches.between(self.start, self.end)
        if when_quiet:
            return matches[self.target_events.last_until(matches) <= matches.time - self.target.quiet]
        return matches

    def score(self, warnings: Moments) -> Score:
        return score(warnings, self.onsets.between(self.start, self.end), self.target)


def choose(candidates: list[Candidate], trial: Trial) -> list[Candidate]:
    """Add whichever candidate raises F1 most, after a charge for its size, until none does."""
    warnings = [trial.warnings(candidate.matches, candidate.when_quiet) for candidate in candidates]
    chosen: list[Candidate] = []
    together = Moments.union([])
    current = trial.score(together)
    while candidates and len(chosen) < MOST_PATTERNS:
        charge = max(_LEAST_GAIN, _HITS_FOR_A_STEP / max(current.episodes + current.onsets, 1))
        gains = [
            trial.score(Moments.union([together, own])).f1
            - current.f1
            - charge * (len(each.chain.events) + each.when_quiet / 4)
            for each, own in zip(candidates, warnings, strict=True)
        ]
        best = int(np.argmax(gains))
        if gains[best] <= 0:
            break
        chosen.append(candidates[best])
        together = Moments.union([together, warnings[best]])
        current = trial.score(together)
    return chosen
