"""The best interval on one difference, by the cases that have an occurrence inside it, however many they have.

Cases are known by their place in the order searched, where the class's members come first.
"""

from typing import Final, NamedTuple

import numpy as np

from forewarn.arrays import Floats, Ints
from forewarn.hashtable import scatter
from forewarn.jit import kernel, kernel_apart, trailing_zeros

_BINS: Final = 32
_DRAWS: Final = 2 * _BINS - 4

# An edge may give up this much evidence, which a search gains by luck, to leave out stragglers: members that lie more
# thinly than the interval's as a whole by this factor.
_LUCK: Final = 6.0
_THINNER: Final = 8.0


class Aim(NamedTuple):
    """To tell `members` cases from `others`, in at least `least` of them and `growth` times as often."""

    members: int
    others: int
    least: int
    growth: float
    x_log_x: Floats


class Selection(NamedTuple):
    """Some occurrences, in order of case, with one difference of each.

    `sizes` has the number of the members' rows, of all rows, and of members with a row, which start at `firsts`.
    """

    row: Ints
    case: Ints
    value: Floats
    sizes: Ints
    firsts: Ints
    bin: Ints
    edges: Floats
    links: Ints  # links[side, p, q]: the cases that have bin q, and whose last bin before it is p − 1.
    fresh: Ints
    nearest: Floats

    @classmethod
    def room_for(cls, rows: int, cases: int) -> "Selection":
        row, case, bins = np.empty((3, rows), np.int64)
        links, fresh = np.empty((2, _BINS + 1, _BINS), np.int64), np.empty((2, _BINS), np.int64)
        nearest = np.empty((2, cases + 2 * _BINS))
        return cls(
            row,
            case,
            np.empty(rows),
            np.zeros(3, np.int64),
            np.empty(cases + 2, np.int64),
            bins,
            np.empty(_BINS),
            links,
            fresh,
            nearest,
        )


@kernel
def evidence(aim: Aim, inside: int, outside: int) -> float:
    """The log-likelihood ratio that members have it more often than others."""
    table, total = aim.x_log_x, aim.members + aim.others
    apart = table[inside] + table[aim.members - inside] + table[outside] + table[aim.others - outside]
    together = table[inside + outside] + table[total - inside - outside] - table[total]
    ratio = apart - together - table[aim.members] - table[aim.others]
    return float(ratio) if inside * aim.others > outside * aim.members else 0.0


@kernel
def is_discriminant(aim: Aim, inside: int, outside: int) -> bool:
    return inside >= aim.least and inside * aim.others >= aim.growth * outside * aim.members


@kernel
def log_precision(aim: Aim, inside: int, outside: int) -> float:
    return float(np.log(inside * aim.others / (inside * aim.others + outside * aim.members)))


@kernel_apart
def rough_interval(picked: Selection, aim: Aim, to_purify: float) -> tuple[float, float, float]:
    """The score and the bounds of the best run of bins, whose edges are quantiles of the members' values.

    The score is `evidence` or, if `to_purify` is a log precision (below 0), RIPPER's gain over it.
    """
    bins = _choose_edges(picked)
    _link_bins(picked)
    links, fresh, best, first, last = picked.links, picked.fresh, 0.0, 0, bins - 1
    fresh[:] = 0
    for low in range(bins):
        inside = outside = 0
        for high in range(low, bins):
            fresh[0, high] += links[0, low, high]
            fresh[1, high] += links[1, low, high]
            inside += fresh[0, high]
            outside += fresh[1, high]
            if inside >= aim.least:
                if to_purify < 0:
                    score = inside * (log_precision(aim, inside, outside) - to_purify)
                else:
                    score = evidence(aim, inside, outside)
                if score > best:
                    best, first, last = score, low, high
    lower, upper = _bounds_of(picked.edges, first, last)
    return best, lower, upper


@kernel_apart
def busiest_bin(picked: Selection) -> tuple[float, float, float]:
    """After `rough_interval`: the bin with the greatest excess of the members' occurrences, in standard deviations."""
    counts, share = picked.fresh, float(picked.sizes[0] / picked.sizes[1])
    counts[:] = 0
    for row in range(picked.sizes[1]):
        counts[int(row >= picked.sizes[0]), trailing_zeros(picked.bin[row]) % _BINS] += picked.bin[row] != 0
    best, chosen = 0.0, 0
    for place in range(_BINS):
        total = counts[0, place] + counts[1, place]
        excess = (counts[0, place] - share * total) / np.sqrt(share * (1 - share) * total + 1)
        if excess > best:
            best, chosen = excess, place
    lower, upper = _bounds_of(picked.edges, chosen, chosen)
    return best, lower, upper


@kernel
def _bounds_of(edges: Floats, first: int, last: int) -> tuple[float, float]:
    # A bin leaves out its upper edge, by more than the recogniser forgives.
    width = edges[max(last, 1)] - edges[max(last, 1) - 1]
    return edges[first - 1] if first else -np.inf, edges[last] - 1e-6 * width if width < np.inf else np.inf


@kernel
def _choose_edges(picked: Selection) -> int:
    """Return the number of bins."""
    sample, size, draws = picked.nearest[0], 0, min(_DRAWS, picked.sizes[0])
    for draw in range(draws):
        row = draw
        if draws < picked.sizes[0]:
            # Evenly over the cases, or one that chatters would set every edge.
            case = draw * picked.sizes[2] // draws
            row = picked.firsts[case] + (scatter(draw) & 0xFFFFFF) % (picked.firsts[case + 1] - picked.firsts[case])
        sample[size] = picked.value[row]
        size += not np.isnan(sample[size])
    _sort(sample, size)
    edges, count = picked.edges, 0
    edges[:] = np.inf
    for place in range(0, size, 1 + (size > _BINS - 2)):
        if not count or sample[place] > edges[count - 1]:
            edges[count] = sample[place]
            count += 1
    if size:
        edges[count] = sample[size - 1] + 1e-3 * (sample[size - 1] - sample[0] if count > 1 else 1)
    return min(count + 2, _BINS)


@kernel
def _link_bins(picked: Selection) -> None:
    edges, values, cases, links = picked.edges, picked.value, picked.case, picked.links
    for row in range(picked.sizes[1]):
        value, place = values[row], 0
        for edge in range(_BINS):
            place += value >= edges[edge]
        picked.bin[row] = (value == value) << place
    links[:] = 0
    occupied = 0
    for row in range(picked.sizes[1]):
        occupied |= picked.bin[row]
        if row + 1 == picked.sizes[1] or cases[row + 1] != cases[row]:
            side, after = int(row >= picked.sizes[0]), 0
            while occupied:
                place = trailing_zeros(occupied)
                links[side, after, place] += 1
                after = place + 1
                occupied &= occupied - 1


@kernel_apart
def exact_edge(
    picked: Selection, aim: Aim, sign: float, opposite: float, edge: float, stays_discriminant: bool
) -> float:
    """The best upper (sign 1) or lower (sign −1) bound, given the `opposite` one. It is some member's value."""
    anchor = sign * opposite
    own, other = picked.nearest[0], picked.nearest[1]
    members = _nearest_of_each_case(picked, 0, picked.sizes[0], sign, anchor, own)
    others = _nearest_of_each_case(picked, picked.sizes[0], picked.sizes[1], sign, anchor, other)
    most_evidence, held, grain, best = -np.inf, 0, np.inf, -np.inf
    for is_trimming in range(1 + (anchor > -np.inf)):
        outside = 0
        for inside in range(1, members + 1):
            value = own[inside - 1]
            if inside < members:
                if own[inside] == value:
                    continue
                grain = min(grain, own[inside] - value)
            while outside < others and other[outside] <= value:
                outside += 1
            if inside < aim.least or (stays_discriminant and not is_discriminant(aim, inside, outside)):
                continue
            score = evidence(aim, inside, outside)
            if not is_trimming:
                if score > most_evidence:
                    most_evidence, held, edge = score, inside, sign * value
            elif score >= most_evidence - _LUCK:
                density = _THINNER * inside - held * np.log(value - anchor + grain)
                if density > best:
                    best, edge = density, sign * value
    return edge


@kernel
def _nearest_of_each_case(picked: Selection, start: int, end: int, sign: float, anchor: float, found: Floats) -> int:
    """Each case's least value from `anchor` on, sorted. That one alone decides whether a bound holds the case."""
    count, least = 0, np.inf
    for row in range(start, end):
        if anchor <= sign * picked.value[row] < least:
            least = sign * picked.value[row]
        if row + 1 == end or picked.case[row + 1] != picked.case[row]:
            found[count] = least
            count += least < np.inf
            least = np.inf
    _sort(found, count)
    return count


@kernel_apart
def _sort(values: Floats, count: int) -> None:
    # Shell's sort, because Numba's own allocates.
    gap = count
    while gap > 1:
        gap = max(gap * 3 // 8, 1)
        for start in range(gap, count):
            value, place = values[start], start
            while place >= gap and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value
