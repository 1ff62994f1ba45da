"""Choose a few candidates on the score that users feel, and test the choice against chance on later time."""

from dataclasses import dataclass

import numpy as np

from forewarn.arrays import Ints
from forewarn.durations import FOREVER
from forewarn.learning.scoring import Score, score
from forewarn.moments import Moments
from forewarn.patterns.model import Target
from forewarn.transitions.signatures import Chain

MOST_PATTERNS = 6

# What a pattern must add to F1 for each of its steps, in hits' worth but never below the floor.
_HITS_FOR_A_STEP = 2
_LEAST_GAIN = 0.005

# Doing better than all of these leaves one chance in 200 to a model that knows nothing.
_ROTATIONS = 199
_MOST_BLOCKS = 8
_ENTITIES_TURNED_APART = 1024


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

    def warnings(self, candidate: Candidate, turns: Ints | None = None) -> Moments:
        """`turns[entity, block]` rotates matches within equal blocks of the span, wrapping round at each end."""
        matches = candidate.matches.between(self.start, self.end)
        if turns is not None:
            length = (self.end - self.start) // turns.shape[1] + 1
            block, offset = np.divmod(matches.time - self.start, length)
            times = self.start + block * length + (offset + turns[matches.entity % len(turns), block]) % length
            matches = Moments.ordered(matches.entity, times)
        if candidate.when_quiet:
            return matches[self.target_events.last_until(matches) <= matches.time - self.target.quiet]
        return matches

    def score(self, warnings: Moments) -> Score:
        return score(warnings, self.onsets.between(self.start, self.end), self.target)


def choose(candidates: list[Candidate], trial: Trial) -> list[Candidate]:
    """Add whichever candidate raises F1 most, after a charge for its size, until none does."""
    warnings = [trial.warnings(candidate) for candidate in candidates]
    chosen: list[Candidate] = []
    together = _union([])
    current = trial.score(together)
    while candidates and len(chosen) < MOST_PATTERNS:
        charge = max(_LEAST_GAIN, _HITS_FOR_A_STEP / max(current.episodes + current.onsets, 1))
        gains = [
            trial.score(_union([together, own])).f1
            - current.f1
            - charge * (len(each.chain.events) + each.when_quiet / 4)
            for each, own in zip(candidates, warnings, strict=True)
        ]
        best = int(np.argmax(gains))
        if gains[best] <= 0:
            break
        chosen.append(candidates[best])
        together = _union([together, warnings[best]])
        current = trial.score(together)
    return chosen


def beats_chance(chosen: list[Candidate], trial: Trial) -> bool:
    """Compare with the same warnings at wrong times. Rotating them keeps each entity's rate and bursts as they are.

    Blocks turn apart from each other, or one lucky turn would line up the whole of a plant that runs in cycles.
    """

    def f1(turns: Ints | None) -> float:
        return trial.score(_union([trial.warnings(each, turns) for each in chosen])).f1

    blocks = min(max((trial.end - trial.start) // (4 * trial.target.horizon + 1), 1), _MOST_BLOCKS)
    random, real = np.random.default_rng(0), f1(None)
    return all(f1(random.integers(FOREVER, size=(_ENTITIES_TURNED_APART, blocks))) < real for _ in range(_ROTATIONS))


def _union(parts: list[Moments]) -> Moments:
    none = np.empty(0, np.int64)
    return Moments.ordered(
        np.concatenate([none, *(part.entity for part in parts)]), np.concatenate([none, *(part.time for part in parts)])
    )
