"""Propose how far ahead to warn, for a user who does not say."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from forewarn.durations import round_up
from forewarn.learning.sensing import MOST_SHIFT_CELLS
from forewarn.learning.triggers import with_onsets_only
from forewarn.learning.usable import usable
from forewarn.moments import Moments
from forewarn.observations.batch import Batch
from forewarn.patterns.model import Model
from forewarn.patterns.whole_log import is_event
from forewarn.signals.fitting import Series, fit_health, fit_limits
from forewarn.signals.language import Signal
from forewarn.signals.stage import derive
from forewarn.transitions.relations import find_relations

_MOST_READINGS = 50
_SHARE_OUTSIDE = 0.03


def propose_horizon(log: Batch, event: str, base: Model, lead: int, averted_by: Sequence[str] = ()) -> int | None:
    """Twice the longest typical delay of the three strongest precursors, which may be signals of readings."""
    log = usable(log, event, averted_by, base)
    if not len(log):
        return None
    is_target = is_event(log, event, base)
    marked = with_onsets_only(
        replace(log, readings={}), is_target, Moments.ordered(log.entity[is_target], log.time[is_target]), event
    )
    delays = _delays(marked, event, lead)
    if not delays and log.readings:
        signals = [each for name in sorted(log.readings)[:_MOST_READINGS] for each in _usual_signals(log, name)]
        signals = [each for each in signals if not each.shift or len(log) * len(log.readings) <= MOST_SHIFT_CELLS]
        sensed = derive(log, signals)
        # Each has two events, of which only a shift's first is news.
        is_news = np.array([[bool(each.shift), True] for each in signals], np.bool_).ravel()
        delays = _delays(Batch.concatenate([marked, sensed[is_news[sensed.event]]]).in_time_order(), event, lead)
    return round_up(2 * int(np.max(delays[:3]))) if delays else None


def _usual_signals(log: Batch, reading: str) -> list[Signal]:
    shift = Signal.parse({"reading": reading, "shift": {}})
    return [*fit_limits(log, reading, _SHARE_OUTSIDE), *fit_health(Series.of(log, reading), reading), shift]


def _delays(log: Batch, event: str, lead: int) -> list[int]:
    relations = find_relations(log).relations
    return [each.delay[1] for each in relations if each.follower == event and each.delay[1] > lead]
