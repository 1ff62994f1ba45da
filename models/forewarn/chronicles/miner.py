"""Mine each class against the rest, and keep the few chronicles that chance and the others do not explain.

A rough search draws up a shortlist, whose bounds are then made exact. Every count that leaves here is the recogniser's.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from forewarn.arrays import Bools, Floats, Ints
from forewarn.chronicles.candidates import Contest, Examples, Pool
from forewarn.chronicles.chronicle import Chronicle, presence
from forewarn.chronicles.multisets import count_bits, pack
from forewarn.chronicles.settings import ChronicleMining
from forewarn.labelled.cases import Cases, number_classes, spread_sample
from forewarn.labelled.chance import surprise
from forewarn.sequences.settings import least_count
from forewarn.threads import Progress

_MOST_CASES = 10_000
_DIFFERENCES_OF_A_SIZE = 400_000
_MOST_LISTED = 5_000
_PRICE_OF_A_BOUND = 6.0

_SIGNIFICANCE = 0.01
# The logarithms of how many intervals on one difference, and how many spans, count as different tries.
_INTERVALS = 10.0
_SPANS = 3.0

# Rough bounds understate a chronicle, so the shortlist takes several for each place, and asks less of them.
_RIVALS = 12
_GROWN_RIVALS = 3
_LENIENCE = 0.7

_log = logging.getLogger(__name__)


class Finding(NamedTuple):
    """`support` of the label's `members` hold the chronicle, and `other_support` of the `others`."""

    label: str
    chronicle: Chronicle
    support: int
    members: int
    other_support: int
    others: int
    p_value: float  # Corrected for the search.
    merit: float

    @property
    def growth(self) -> float:
        return self.support * self.others / (self.other_support * self.members) if self.other_support else math.inf


def mine(
    cases: Cases,
    labels: Sequence[str],
    settings: ChronicleMining,
    progress: Progress,
    wanted: str | None = None,
    counted: Cases | None = None,
) -> list[Finding]:
    """Best first, of every label or of the one `wanted`. Supports are in `counted`, if it has more of each case."""
    names, classes = number_classes(labels)
    sizes, kept = np.bincount(classes), spread_sample(classes, _MOST_CASES)
    least = np.array([least_count(settings.support, size) for size in sizes.tolist()])
    examples = Examples(cases[kept], classes[kept], -(-least * np.bincount(classes[kept]) // sizes))
    codes = range(len(names)) if wanted is None else [names.index(wanted)]
    findings, is_complete = [], True
    for code in codes:

        def report(task: str, done: int, total: int, label: str = names[code]) -> None:
            progress(f"{label}: {task}", done, total)

        contest = Contest(examples, code, settings.growth, _PRICE_OF_A_BOUND, report)
        miner = _Miner(examples, contest, settings, _DIFFERENCES_OF_A_SIZE // len(codes))
        pool = miner.every_one() if settings.everything else miner.shortlist()
        findings += miner.confirm(pool, counted or cases, classes == code, int(least[code]), names[code])
        is_complete &= contest.is_complete
    if not is_complete:
        _log.warning(
            "There were too many frequent sets of events to try them all, so the most promising were tried. "
            "A higher --support, a lower --max-size or fewer readings make for fewer."
        )
    return sorted(findings, key=lambda finding: -finding.merit)


class _Miner:
    def __init__(self, examples: Examples, contest: Contest, settings: ChronicleMining, differences: int) -> None:
        self._examples, self._contest, self._settings, self._differences = examples, contest, settings, differences
        self._sizes = range(settings.min_size, settings.searched_in_full + 1)

    def every_one(self) -> Pool:
        pool = self._specific(self._contest.search(self._sizes, self._differences, exact=True, as_the_paper=True))
        if len(pool) > _MOST_LISTED:
            _log.warning(f"A label has {len(pool):,} chronicles. The best {_MOST_LISTED:,} are listed.")
        return pool[np.argsort(-self._contest.merits(pool), kind="stable")[:_MOST_LISTED]]

    def shortlist(self) -> Pool:
        contest, settings = self._contest, self._settings
        # Specificity is known only once the bounds are exact.
        pool = self._specific(contest.search(self._sizes, self._differences, exact=settings.specificity > 0))
        pool = self._exact(self._best(pool, _RIVALS, _LENIENCE))
        for size in range(settings.searched_in_full, settings.largest):
            best = self._best(pool, 1, 1)
            multisets, _ = contest.multisets.extend(best.names[best.sizes == size, :size], self._differences)
            if not len(multisets):
                break
            grown = Pool.join([contest.bare(multisets), contest.boxed(multisets, exact=False)[0]])
            pool = Pool.join([pool, self._exact(self._best(grown, _GROWN_RIVALS, _LENIENCE))])
        return self._best(pool, _RIVALS, _LENIENCE)

    def confirm(self, pool: Pool, cases: Cases, is_member: Bools, least: int, label: str) -> list[Finding]:
        """Count each on all the cases, with readable bounds unless those let in too many others."""
        members, others = int(is_member.sum()), int((~is_member).sum())

        def is_discriminant(held: Bools) -> Bools:
            inside, outside = held[:, is_member].sum(axis=1), held[:, ~is_member].sum(axis=1)
            return np.asarray((inside >= least) & (inside * others >= self._settings.growth * outside * members))

        exact = self._contest.chronicles(pool)
        chronicles = [chronicle.rounded() for chronicle in exact]
        held = presence(chronicles, cases)
        again = np.flatnonzero(~is_discriminant(held)).tolist()
        held[again] = presence([exact[place] for place in again], cases)
        for place in again:
            chronicles[place] = exact[place]
        pool, corrections = replace(pool, held=pack(held)), self._corrections(pool)
        places = np.flatnonzero(is_discriminant(held))
        if not self._settings.everything:
            needed = corrections[places] - math.log(_SIGNIFICANCE)
            places = places[_cover(pool[places], pack(is_member), len(cases), needed, 1)]
        inside, outside = held[places][:, is_member].sum(axis=1), held[places][:, ~is_member].sum(axis=1)
        surprises = surprise(inside, outside, members, others)
        chances, merits = np.exp((corrections[places] - surprises).clip(max=0)), surprises - pool.prices[places]
        return [
            Finding(
                label, chronicles[place], int(inside[at]), members, int(outside[at]), others, chances[at], merits[at]
            )
            for at, place in enumerate(places.tolist())
        ]

    def _exact(self, rough: Pool) -> Pool:
        pools = [rough[:0]]
        for size in np.unique(rough.sizes).tolist():
            multisets = np.unique(rough.names[rough.sizes == size, :size], axis=0)
            pools += [self._contest.bare(multisets), self._contest.boxed(multisets, exact=True)[0]]
        return self._specific(Pool.join(pools))

    def _specific(self, pool: Pool) -> Pool:
        if not self._settings.specificity:
            return pool
        shares = np.array([chronicle.specificity for chronicle in self._contest.chronicles(pool)])
        return pool[shares >= self._settings.specificity]

    def _best(self, pool: Pool, rivals: int, lenience: float) -> Pool:
        pool = pool[self._contest.is_discriminant(pool)]
        needed = lenience * (self._corrections(pool) - math.log(_SIGNIFICANCE))
        return pool[_cover(pool, self._contest.members, len(self._examples.classes), needed, rivals)]

    def _corrections(self, pool: Pool) -> Floats:
        """The logarithm of how many chronicles like each could have been found, over all classes and sizes."""
        examples, sizes = self._examples, range(self._settings.largest + 1)
        multisets = np.array([math.log(math.comb(examples.possible_names + size, size)) for size in sizes])
        differences = np.log([max(math.comb(size, 2), 1) * len(examples.readings) for size in sizes])
        bounds = pool.bound_counts * (_INTERVALS + differences[pool.sizes]) + _SPANS * np.isfinite(pool.within)
        return np.asarray(math.log(len(examples.least) * self._settings.largest) + multisets[pool.sizes] + bounds)


def _cover(pool: Pool, members: Ints, cases: int, needed: Floats, rivals: int) -> Ints:
    """Take the best, set aside the cases that it holds, and go on while any has the `needed` surprise on the rest.

    Return the places of the best and of those that came closest to each.
    """
    left, alive, prices = pack(np.ones(cases, np.bool_)), np.arange(len(pool)), pool.prices
    chosen: list[int] = []
    while len(alive):
        own, other = left & members, left & ~members
        inside, outside = count_bits(pool.held[alive] & own), count_bits(pool.held[alive] & other)
        surprises = surprise(inside, outside, int(count_bits(own)), int(count_bits(other)))
        is_enough = surprises >= needed[alive]
        alive = alive[is_enough][np.argsort((prices[alive] - surprises)[is_enough], kind="stable")]
        chosen += alive[:rivals].tolist()
        left = left & ~pool.held[alive[0]] if len(alive) else left
    return np.array(list(dict.fromkeys(chosen)), np.int64)
