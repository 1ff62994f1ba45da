"""Slope rates and factor counts, straight from their definitions."""

import math
from fractions import Fraction


def bends(times, values, rate):
    """For each sample but the ends: the way (1 accelerating, 0 decelerating, −1 under the rate) and the size."""
    found = []
    for at in range(1, len(times) - 1):
        first, second = times[at] - times[at - 1], times[at + 1] - times[at]
        slope, following = Fraction(values[at] - values[at - 1], first), Fraction(values[at + 1] - values[at], second)
        theta = (following - slope) / slope if slope else math.inf if following else 0
        way = -1 if slope and abs(theta) < rate else int(theta >= 0)
        off_the_line = abs(values[at + 1] - (values[at] + slope * second))
        # The three samples' weights in that distance say how much of their noise it has. Evenly spaced: 1, 2 and 1.
        noise = math.hypot(second / first, 1 + second / first, 1) / math.hypot(1, 2, 1)
        found.append((way, off_the_line / noise))
    return found


def peak_grades(sizes, floors, later_wins):
    grades = [-1] * len(sizes)
    for at in range(1, len(sizes) - 1):
        before, size, after = sizes[at - 1 : at + 2]
        after = sizes[at - 2] if math.isnan(after) and at >= 2 else after
        if not any(map(math.isnan, (before, size, after))):
            is_peak = size >= later_wins * before and after < later_wins * size
            grades[at] = sum(size > floor for floor in floors) if is_peak else 0
    return grades


def counts(anchors, grades, span, least_own, least, lag):
    """Anchors are (place, grade, start, end). Return tried, hits and expected."""
    tried = hits = expected = 0
    for place, grade, start, end in anchors:
        near = {at: grades[at] for at in range(start, end) if abs(at - place) <= span and grades[at] >= 0}
        if grade >= least_own and place + lag in near:
            tried += 1
            hits += near[place + lag] >= least
            expected += sum(each >= least for each in near.values()) / len(near)
    return tried, hits, expected


def counts_by_time(anchors, grades, least, ticks, span, lag):
    near = [
        grades[at]
        for place, _, start, end in anchors
        for at in range(start, end)
        if abs(at - place) <= span and ticks[at] - ticks[min(place, end - 1)] == lag
    ]
    return sum(grade >= 0 for grade in near), sum(grade >= least for grade in near)


def paper_roles(entities, rate, direction=None):
    """Each entity is (times, the reference's values, the reading's values)."""
    count = dict.fromkeys(range(-2, 3), 0)
    for times, *readings in entities:
        own, other = (
            {at: way for at, (way, size) in enumerate(bends(times, values, rate)) if way >= 0 and size}
            for values in readings
        )
        for lag in count:
            count[lag] += sum(at + lag in other for at, way in own.items() if direction in (None, way))
    sides = {"predisposing": -1, "coincident": 1}
    return {role for role, side in sides.items() if max(count[side], count[2 * side]) > count[0]}
