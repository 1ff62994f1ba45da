"""Examples from a target: the windows before its onsets, against windows elsewhere."""

import numpy as np

from forewarn.errors import InputError, quoted
from forewarn.labelled.cases import Cases
from forewarn.moments import Moments
from forewarn.observations.batch import NO_EVENT, Batch
from forewarn.observations.rows import rows_of_batch
from forewarn.patterns.model import Model, Target
from forewarn.patterns.whole_log import is_event, onsets_of

BEFORE, ELSEWHERE = "before", "elsewhere"


def cut_windows(log: Batch, target: Target, model: Model) -> tuple[Cases, list[str]]:
    """A window before an onset is from `horizon` to `lead` ahead of it, so whatever completes there is a hit.

    The other windows are as long, and tile the time when no onset is near and the target is not under way. One that
    is cut short, or has no event, is left out: otherwise mere activity would pass for a sign.
    """
    is_target, onsets = is_event(log, target.event, model), onsets_of(log, target, model)
    target_events = Moments.ordered(log.entity[is_target], log.time[is_target])
    end, length = int(log.time[-1]), target.horizon - target.lead + 1
    log = log[~is_target & (log.event != NO_EVENT)]
    log = log[np.argsort(log.entity, kind="stable")]
    moments = Moments(log.entity, log.time)
    coming = onsets.first_from(moments)
    is_before = (target.lead <= coming - log.time) & (coming - log.time <= target.horizon)
    starts = Moments(log.entity, log.time - log.time % length)
    reach = starts.time + length + target.horizon
    is_clear = (target_events.first_from(starts, -target.quiet) >= reach) & (reach <= end)
    kept = is_before | is_clear
    log, key, is_before = log[kept], np.where(is_before, coming, starts.time)[kept], is_before[kept]
    if is_before.all() or not is_before.any():
        lacking = "away from" if is_before.any() else "in time before"
        raise InputError(f"No other event comes {lacking} {quoted(target.event)}. Try another --horizon.")
    is_new = np.diff(np.stack((log.entity, key, is_before)), prepend=-1).any(axis=0)
    readings = sorted(log.readings)
    rows = rows_of_batch(log, np.cumsum(is_new) - 1, log.event, readings)
    owners = [log.entities[code] for code in log.entity[is_new].tolist()]
    return Cases(rows, log.events, owners, readings), [BEFORE if each else ELSEWHERE for each in is_before[is_new]]
