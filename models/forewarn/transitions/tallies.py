"""Count, for every pair of names and bands of delay, the followers after the source less those before it.

A source's events form blocks that share few followers, a burst being one block, and the differences are summed and
squared by block. Work is bounded by sampling the sources of a crowded log.

Invariant: what is sampled, and where blocks end, never depends on which side of the source a follower lies.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

import numpy as np

from forewarn.arrays import Bools, Floats, Ints
from forewarn.durations import DAY
from forewarn.jit import kernel
from forewarn.transitions.timeline import Events, Timeline, changes

LONGEST_DELAY = 30 * DAY

# Scales double from a millisecond to 25 days. At each, the bands of delay tested, in sixteenths: the whole, and
# narrower ones in its upper part, for a long delay that varies little.
SCALES = [scale for scale in (1_000 << power for power in range(40)) if scale <= LONGEST_DELAY]
_CELLS: Final = 16
_BANDS: Final = np.array([(0, 16), (6, 10), (8, 12), (10, 14), (12, 16), *((cell, cell + 1) for cell in range(8, 16))])
# For each sixteenth, the bands that hold it, and then a number past the last band.
_HOLDS = (_BANDS[:, 0] <= np.arange(_CELLS)[:, None]) & (_BANDS[:, 1] > np.arange(_CELLS)[:, None])
_BANDS_OF_CELL: Final = np.sort(np.where(_HOLDS, np.arange(len(_BANDS)), len(_BANDS)))

# A block lasts at most this many scales, unless it is one burst.
_BLOCK_SCALES: Final = 4
# A name says nothing at scales this many times its usual silence.
_SILENCES = 4
# A pair is close if it meets, on either side, this many times more than the follower's overall rate suggests.
_CLOSE = 3

# The rows visited at one scale: a few for each event, or more, up to a limit, to sample enough of each name.
_VISITS_PER_EVENT = 2
_FEWEST_VISITS = 1_000_000
_MOST_VISITS = 20_000_000
_ENOUGH_SAMPLED = 200
_VISITS_TO_START = 8

# Columns of a tally, one for each follower and band.
_BLOCK: Final = 0
_IN_BLOCK: Final = 1
_DIFFERENCE: Final = 2
_SQUARES: Final = 3
_BLOCKS: Final = 4
_MEETINGS: Final = 5
# A finished tally names its test in the first two.
_PAIR: Final = 0
_BAND: Final = 1


class Tallies(NamedTuple):
    """One entry for each pair and band. A pair is source × names + follower, and a band is (shortest, longest]."""

    pair: Ints
    shortest: Ints
    longest: Ints
    close: Bools
    difference: Floats
    squares: Floats
    blocks: Floats


class _Scan(NamedTuple):
    """One scale's events. `sources` are the rows to look around, by name; each looks from `first` up to `end`."""

    events: Events
    burst: Ints
    first: Ints
    end: Ints
    sources: Ints
    scale: int
    bands: int


def tally(timeline: Timeline, windows: Sequence[int] | None, seed: int, fewest_blocks: int) -> Iterator[Tallies]:
    """Yield tallies a part at a time, shorter delays first: for the windows given, or else for every scale."""
    names = len(timeline.names)
    rate = np.bincount(timeline.events.event, timeline.events.copies) / timeline.span.sum()
    for scan, sampled in _scans(timeline, windows, seed, fewest_blocks):
        for rows in _run(scan, names, fewest_blocks):
            pair, band = rows[:, _PAIR].astype(np.int64), rows[:, _BAND].astype(np.int64)
            shortest, longest = (_BANDS[band] * scan.scale // _CELLS).T
            expected = sampled[pair // names] * rate[pair % names] * 2.0 * (longest - shortest)
            close = rows[:, _MEETINGS] > _CLOSE * expected
            yield Tallies(pair, shortest, longest, close, *rows.T[[_DIFFERENCE, _SQUARES, _BLOCKS]])


def _scans(
    timeline: Timeline, windows: Sequence[int] | None, seed: int, fewest_blocks: int
) -> Iterator[tuple[_Scan, Floats]]:
    """Yield each scale's scan, and how many events of each name it stands for."""
    everything, names = timeline.events, len(timeline.names)
    burst, silence = timeline.rhythm
    gap = np.where(changes(everything.entity), np.inf, np.diff(everything.time, prepend=0))
    nearest = np.minimum(gap, np.roll(gap, -1))
    lot = np.random.default_rng(seed).random(len(gap))
    totals = np.bincount(everything.event, everything.copies)
    least_delay = gap.min(where=gap > 0, initial=np.inf)
    for scale in windows or SCALES:
        if scale < least_delay:
            continue
        telling = nearest <= scale
        if windows is None:
            telling &= _SILENCES * silence >= scale
        rows = np.flatnonzero(telling)
        events = everything.take(rows)
        first, end = events.until(events, -scale - 1), events.until(events, scale)
        sampled = _sampled_share(events.event, end - first + _VISITS_TO_START, names, len(gap))
        sources = np.flatnonzero(lot[rows] < sampled[events.event])
        sources = sources[np.bincount(events.event[sources])[events.event[sources]] >= fewest_blocks]
        sources = sources[np.argsort(events.event[sources].astype(np.uint16), kind="stable")]
        bands = len(_BANDS) if windows is None else 1
        yield _Scan(events, burst[rows], first, end, sources, scale, bands), sampled * totals


def _sampled_share(event: Ints, visits: Ints, names: int, log_length: int) -> Floats:
    cost = np.maximum(np.bincount(event, visits, names), 1)
    enough = _ENOUGH_SAMPLED * cost / np.maximum(np.bincount(event, minlength=names), 1)
    usual = max(_VISITS_PER_EVENT * log_length, _FEWEST_VISITS)
    allowed = np.maximum(np.minimum(enough, _MOST_VISITS / names), usual / names)
    share: Floats = np.minimum(allowed / cost, 1)
    return share


def _run(scan: _Scan, names: int, fewest_blocks: int) -> Iterator[Floats]:
    """Yield finished tallies, a few sources at a time."""
    tallies = np.zeros((names, scan.bands, _MEETINGS + 1))
    met, blocks = np.zeros((2, names), np.int64), np.zeros((scan.bands, 2), np.int64)
    finished = np.empty((names * scan.bands + 250_000, _MEETINGS + 1))
    done = 0
    while done < len(scan.sources):
        done, size = _scan(scan, done, tallies, met, blocks, fewest_blocks, finished)
        yield finished[:size]


@kernel
def _scan(
    scan: _Scan, done: int, tallies: Floats, met: Ints, blocks: Ints, fewest_blocks: int, finished: Floats
) -> tuple[int, int]:
    """Tally whole names while `finished` has room. Return how many sources are done, and the rows of `finished`."""
    events, names, size = scan.events, len(tallies), 0
    followers, meetings = met[0], met[1]
    while done < len(scan.sources) and size + names * scan.bands <= len(finished):
        source, previous = events.event[scan.sources[done]], -1
        count = _list_followers(scan, done, followers, meetings)
        while done < len(scan.sources) and events.event[scan.sources[done]] == source:
            row = scan.sources[done]
            _advance_blocks(scan, previous, row, blocks)
            time, weight = events.time[row], float(events.copies[row])
            for other in range(scan.first[row], scan.end[row]):
                follower, delay = events.event[other], events.time[other] - time
                # Among many names most meet too seldom to be tested, and their tallies would not fit in the cache.
                if meetings[follower] < fewest_blocks or follower == source or delay == 0:
                    continue
                copies = weight * events.copies[other]
                cell = (_CELLS * abs(delay) - 1) // scan.scale
                for place in range(len(_BANDS)):
                    band = _BANDS_OF_CELL[cell, place]
                    if band >= scan.bands:
                        break
                    _enter_block(tallies, follower, band, blocks[band, 0])
                    tallies[follower, band, _IN_BLOCK] += math.copysign(copies, delay)
                    tallies[follower, band, _MEETINGS] += copies
            previous, done = row, done + 1
        for follower in followers[:count]:
            tallied, meetings[follower] = meetings[follower] >= fewest_blocks, 0
            if not tallied:
                continue
            for band in range(scan.bands):
                if tallies[follower, band, _MEETINGS] == 0:
                    continue
                _enter_block(tallies, follower, band, 0)
                for column in range(_MEETINGS + 1):
                    finished[size, column] = tallies[follower, band, column]
                    tallies[follower, band, column] = 0
                finished[size, _PAIR], finished[size, _BAND] = source * names + follower, band
                size += finished[size, _BLOCKS] >= fewest_blocks
    return done, size


@kernel
def _list_followers(scan: _Scan, done: int, followers: Ints, meetings: Ints) -> int:
    """List the names around the events of the next source, and count their meetings. Return how many names."""
    event, count = scan.events.event, 0
    for row in scan.sources[done:]:
        if event[row] != event[scan.sources[done]]:
            break
        for follower in event[scan.first[row] : scan.end[row]]:
            if meetings[follower] == 0:
                followers[count] = follower
                count += 1
            meetings[follower] += 1
    return count


@kernel
def _advance_blocks(scan: _Scan, previous: int, row: int, blocks: Ints) -> None:
    """Keep each band's block number and start. A block ends where two sources are too far apart to share a follower."""
    time, entity = scan.events.time, scan.events.entity
    if previous >= 0 and scan.burst[row] == scan.burst[previous]:
        return
    for band in range(scan.bands):
        if (
            previous < 0
            or entity[row] != entity[previous]
            or _CELLS * (time[row] - time[previous]) > (_BANDS[band, 1] - _BANDS[band, 0]) * scan.scale
            or time[row] - blocks[band, 1] > _BLOCK_SCALES * scan.scale
        ):
            blocks[band, 0], blocks[band, 1] = blocks[band, 0] + 1, time[row]


@kernel
def _enter_block(tallies: Floats, follower: int, band: int, block: int) -> None:
    """Close the tally's block if it is another. Blocks count from 1, so 0 closes any."""
    # No branch: whether the block is new is too random to predict.
    tally = tallies[follower, band]
    closed = tally[_IN_BLOCK] * (tally[_BLOCK] != block)
    tally[_BLOCK] = block
    tally[_IN_BLOCK] -= closed
    tally[_DIFFERENCE] += closed
    tally[_SQUARES] += closed * closed
    tally[_BLOCKS] += closed != 0
