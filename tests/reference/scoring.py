"""Episodes and hits, one warning at a time."""

import math


def onsets(rows, target, quiet):
    events = sorted({(entity, time) for time, entity, event, *_ in rows if event == target})
    return [
        (on, at) for on, at in events if not any(entity == on and 0 < at - time <= quiet for entity, time in events)
    ]


def score(warnings, onsets, horizon, lead):
    """(episodes, hits) for lists of (entity, time)."""
    episodes, hits, open_until = 0, 0, {}
    for entity, time in sorted(warnings):
        if time > open_until.get(entity, -math.inf):
            onset = min((at for on, at in onsets if on == entity and at >= time), default=math.inf)
            episodes += 1
            hits += lead <= onset - time <= horizon
            open_until[entity] = min(onset, time + horizon)
    return episodes, hits
