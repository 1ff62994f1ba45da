"""The default induction: count the follower within a delay after the source, and test it.

1. Keep the pairs whose follower comes after the source significantly more than before it, and the rare ones
   that coincide far beyond chance and nearly always in one order.
2. Spreading from their names, add pairs that coincide far beyond chance at such delays, in the more frequent order.
3. Drop the relations that others explain.

Steps 2 and 3 start from what step 1 kept, so step 1 alone decides how often a log without structure reports anything.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from forewarn.arrays import Ints, ranges
from forewarn.transitions.asymmetry import LOG_SIGNIFICANCE, weigh_pairs
from forewarn.transitions.attribution import Pair, explained_relations
from forewarn.transitions.coincidence import log_p_of_coincidence, rate_on_entity
from forewarn.transitions.findings import Relation, Relations, Window
from forewarn.transitions.measures import DelayRule, Table, delay_bounds
from forewarn.transitions.tallies import LONGEST_DELAY, tally
from forewarn.transitions.timeline import MAX_PAIRS, Events, Timeline, too_many_pairs

# Coincidences are sought within these multiples of the median window of the pairs whose order is significant.
_USUAL_DELAYS = (1, 2, 4)
_MOST_DELAYS = 200_000
_WINDOW_EDGES = 128

_ORDERED = "follows more often than it precedes, beyond chance"
_RARE = "follows far more often than its own rate would have it, and seldom or never precedes"
_COINCIDENT = "follows far more often than its own rate would have it, but the order is only the more frequent one"
_CHANCE = "does not follow more often than it precedes, beyond chance"


@dataclass(frozen=True)
class _Verdict:
    window: Window
    log_p: float
    kept: bool
    reason: str


def delayed_relations(
    timeline: Timeline, window: int | None, delays: DelayRule, seed: int, rejected: bool
) -> Relations:
    verdicts = _ordered(timeline, window, seed, rejected)
    verdicts |= _coincident(timeline, _kept_windows(verdicts), window, seed)
    for pair, rival in explained_relations(timeline, _kept_windows(verdicts)).items():
        verdicts[pair] = replace(verdicts[pair], kept=False, reason=f"explained by {timeline.names[rival]}")
    listed = sorted(
        (pair for pair, verdict in verdicts.items() if verdict.kept or rejected),
        key=lambda pair: (not verdicts[pair].kept, verdicts[pair].log_p, pair),
    )
    return Relations(
        [_relation(timeline, pair, verdicts[pair], delays) for pair in listed],
        {(timeline.names[pair[0]], timeline.names[pair[1]]): verdicts[pair].window for pair in listed},
    )


def _kept_windows(verdicts: dict[Pair, _Verdict]) -> dict[Pair, Window]:
    return {pair: verdict.window for pair, verdict in verdicts.items() if verdict.kept}


def _ordered(timeline: Timeline, window: int | None, seed: int, rejected: bool) -> dict[Pair, _Verdict]:
    verdicts = {}
    evidence = weigh_pairs(timeline, window, seed, every_pair=rejected)
    for source, follower, longest, log_p, rare in zip(*(column.tolist() for column in evidence), strict=True):
        kept = log_p <= LOG_SIGNIFICANCE
        bounds = (1, longest)
        if kept and window is None:
            bounds = _window(timeline.events_of[source], timeline.events_of[follower], longest)
        verdicts[source, follower] = _Verdict(bounds, log_p, kept, _RARE if rare else _ORDERED if kept else _CHANCE)
    return verdicts


def _coincident(timeline: Timeline, ordered: dict[Pair, Window], window: int | None, seed: int) -> dict[Pair, _Verdict]:
    if not ordered:
        return {}
    usual = int(np.median([longest for _, longest in ordered.values()]))
    windows = [window] if window else [usual * factor for factor in _USUAL_DELAYS]
    correction = math.log(len(windows) * len(timeline.names) ** 2)
    untested = _candidates(timeline, windows, seed)
    verdicts: dict[Pair, _Verdict] = {}
    # Spreading only from related names leaves out the floods that have nothing to do with them.
    reached = {name for pair in ordered for name in pair}
    while due := [pair for pair in untested if not reached.isdisjoint(pair)]:
        for pair in due:
            trials = untested.pop(pair)
            if pair in ordered or pair[::-1] in ordered:
                continue
            log_p, longest, source, follower = min(
                (log_p_of_coincidence(timeline, source, follower, longest) + correction, longest, source, follower)
                for source, follower, longest in trials
            )
            if log_p <= LOG_SIGNIFICANCE:
                verdicts[source, follower] = _Verdict((1, longest), log_p, True, _COINCIDENT)
                reached.update(pair)
    return verdicts


def _candidates(timeline: Timeline, windows: list[int], seed: int) -> dict[Pair, list[tuple[int, int, int]]]:
    """For each two names that are close, the (source, follower, window) of each window's more frequent order."""
    candidates: dict[Pair, list[tuple[int, int, int]]] = {}
    for tallies in tally(timeline, windows, seed, fewest_blocks=2):
        chosen = tallies.close & (tallies.difference > 0)
        for pair, longest in zip(tallies.pair[chosen].tolist(), tallies.longest[chosen].tolist(), strict=True):
            names = divmod(pair, len(timeline.names))
            candidates.setdefault(min(names, names[::-1]), []).append((*names, longest))
        if len(candidates) > MAX_PAIRS:
            raise too_many_pairs()
    return candidates


def _window(source: Events, follower: Events, reach: int) -> Window:
    """The band that told most may hold only part of the delays, so look further until they end well short."""
    while True:
        reach *= 2
        window = _window_of_excess(source, follower, reach)
        if 2 * window[1] <= reach or reach > LONGEST_DELAY:
            return window


def _window_of_excess(source: Events, follower: Events, reach: int) -> Window:
    """The delays at which followers after the source outnumber those before it by most standard deviations."""
    delays = _delays(source, follower, (-reach, reach))
    after, before = np.sort(delays[delays > 0]), np.sort(-delays[delays < 0])
    if not len(after):
        return 1, reach // 2
    cuts = np.unique(np.linspace(0, len(after), _WINDOW_EDGES).astype(np.int64))
    shortest, longest = after[cuts[:-1]], after[cuts[1:] - 1]
    later, earlier = (
        np.maximum(np.searchsorted(side, longest, "right") - np.searchsorted(side, shortest)[:, None], 0)
        for side in (after, before)
    )
    excess = np.triu((later - earlier) / np.sqrt(later + earlier + 1))
    start, end = np.unravel_index(excess.argmax(), excess.shape)
    return int(shortest[start]), int(longest[end])


def _delays(source: Events, follower: Events, window: Window) -> Ints:
    """Every delay in the window, or those of evenly spread sources if there are very many."""
    first, size = follower.within(source, window)
    met = np.flatnonzero(size)
    met = met[:: 1 + size.sum() // _MOST_DELAYS]
    return follower.time[ranges(first[met], size[met])] - source.time[met].repeat(size[met])


def _relation(timeline: Timeline, pair: Pair, verdict: _Verdict, delays: DelayRule) -> Relation:
    source, follower = (timeline.events_of[name] for name in pair)
    first, size = follower.within(source, verdict.window)
    followed = size > 0
    count, sources = int(source.copies[followed].sum()), int(source.copies.sum())
    # The table's second row is as many windows placed at random on the same entities.
    length = verdict.window[1] + 1 - verdict.window[0]
    by_chance = float((source.copies * -np.expm1(-length * rate_on_entity(timeline, source, follower))).sum())
    table = Table(*np.array([[count], [sources - count], [by_chance], [sources - by_chance]]))
    return Relation(
        source=timeline.names[pair[0]],
        follower=timeline.names[pair[1]],
        count=count,
        probability=count / sources,
        bjl=float(table.bjl()[0]),
        m=float(table.m()[0]),
        delay=delay_bounds(follower.time[first[followed]] - source.time[followed], source.copies[followed], delays),
        p_value=math.exp(verdict.log_p),
        kept=verdict.kept,
        reason=verdict.reason,
    )
