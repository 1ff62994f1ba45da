"""Find the relations that others explain: the shortcut of a chain, or two effects of one cause.

A follower's rate is fitted as a sum of its entity's own rate and of steps after each of its sources (a Hawkes process,
by expectation-maximisation). A source that is credited with few of the followers that it gets when alone adds nothing.
"""

from collections.abc import Mapping
from itertools import chain, pairwise

import numpy as np

from forewarn.arrays import Floats
from forewarn.transitions.coincidence import rate_on_entity
from forewarn.transitions.findings import Window
from forewarn.transitions.timeline import Timeline

_LEAST_CREDIT = 0.1
_MOST_FOLLOWERS = 2_000
_ROUNDS = 50
# Where a window is cut into steps, as shares of its length: finer where effects are usually strongest.
_CUTS = np.array([0, 1 / 16, 1 / 4, 1 / 2, 1])
# No step counts as narrower than this share of its delay, so of two sources that predict alike the nearer wins.
_FINEST_STEP = 1 / 64

Pair = tuple[int, int]


def explained_relations(timeline: Timeline, windows: Mapping[Pair, Window]) -> dict[Pair, int]:
    """Map each explained (source, follower) to the other source that explains it."""
    sources_of: dict[int, list[int]] = {}
    for source, follower in sorted(windows):
        sources_of.setdefault(follower, []).append(source)
    explained = {}
    for follower, sources in sources_of.items():
        if len(sources) == 1:
            continue
        alone, together = _credits(timeline, follower, {source: windows[source, follower] for source in sources})
        needed = together >= _LEAST_CREDIT * alone
        rivals = [sources[index] for index in np.argsort(-together, kind="stable") if needed[index]]
        for source in (sources[index] for index in np.flatnonzero(~needed)):
            # Sources that are unrelated, or only ever simultaneous, may both be needed.
            direct = (rival for rival in rivals if (source, rival) in windows or (rival, source) in windows)
            linked = (
                rival
                for rival in rivals
                if any(_is_shortcut(windows, source, link, rival, follower) for link in sources_of.get(rival, ()))
            )
            if (related := next(chain(direct, linked), None)) is not None:
                explained[source, follower] = related
    return explained


def _is_shortcut(windows: Mapping[Pair, Window], *path: int) -> bool:
    """Whether the path's steps are all relations, and their delays can add up to the delay between its ends."""
    if not all(step in windows for step in pairwise(path)):
        return False
    shortest, longest = windows[path[0], path[-1]]
    least, most = map(sum, zip(*(windows[step] for step in pairwise(path)), strict=True))
    return shortest <= most and least <= longest


def _credits(timeline: Timeline, follower: int, windows: Mapping[int, Window]) -> tuple[Floats, Floats]:
    """How many followers each source is credited with when fitted alone, and when fitted with the others."""
    everything = timeline.events_of[follower]
    followers = everything.take(np.arange(0, len(everything.time), -(-len(everything.time) // _MOST_FOLLOWERS)))
    background = rate_on_entity(timeline, followers, everything) / len(everything.time)
    sources = [timeline.events_of[source] for source in windows]
    shortest, longest = np.array(list(windows.values())).T[:, :, None]
    cuts = shortest + (_CUTS * (longest + 1 - shortest)).astype(np.int64)
    places = np.array([source.until_each(followers, delays) for source, delays in zip(sources, -cuts, strict=True)])
    steps = -np.diff(places, axis=1) / np.maximum(np.diff(cuts), _FINEST_STEP * cuts[:, 1:])[:, :, None]
    steps /= np.array([len(source.time) for source in sources])[:, None, None]
    alone = _fit(background, steps).sum(axis=1)
    return alone, _fit(background, steps.reshape(1, -1, len(background))).reshape(len(windows), -1).sum(axis=1)


def _fit(background: Floats, steps: Floats) -> Floats:
    """Share the followers out, for several models at once. `steps` holds densities by model, step and follower."""
    credit, unexplained = np.ones(steps.shape[:2]), np.ones((len(steps), 1))
    for _ in range(_ROUNDS):
        weight = 1 / (unexplained * background + np.einsum("ms,msf->mf", credit, steps))
        credit *= np.einsum("mf,msf->ms", weight, steps)
        # The floor keeps every rate above zero.
        unexplained = np.maximum(unexplained * (weight * background).sum(axis=1, keepdims=True), 1e-9)
    return credit
