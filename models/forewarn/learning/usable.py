"""The part of a log that patterns may be learned from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from forewarn.observations.batch import NO_EVENT, Batch
from forewarn.patterns.model import Model, averting_event
from forewarn.patterns.suspensions import Suspensions
from forewarn.patterns.whole_log import is_any_of, outside


def usable(log: Batch, event: str, averted_by: Sequence[str], base: Model) -> Batch:
    """For the target `event`. Suspended rows go, and one whose event is barred keeps its time and readings."""
    log = outside(log, Suspensions.of(log, base))
    barred = barred_among(log.events, averted_by, base) - {*base.events_of(event, log.events)}
    return replace(log, event=np.where(is_any_of(log, barred), NO_EVENT, log.event)) if barred else log


def barred_among(events: Sequence[str], averted_by: Sequence[str], base: Model) -> set[str]:
    """Those that may be neither a step nor a condition."""
    barred = {event for event in events if event.startswith(averting_event(""))}
    marks = (name for each in base.suspend for name in (*each.source, *each.until))
    barred |= base.events_like((*base.ignore, *marks), events)
    return barred.union(*(base.events_of(name, events) for name in averted_by))
