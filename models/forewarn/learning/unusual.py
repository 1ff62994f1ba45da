"""With too few onsets to prove anything: what was unusual before each, as leads for a person to follow."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from forewarn.durations import DAY, describe_duration, format_duration, round_down
from forewarn.learning.usable import usable
from forewarn.moments import Moments
from forewarn.observations.batch import Batch
from forewarn.observations.fields import CLEARED
from forewarn.observations.times import format_time
from forewarn.patterns.model import Model, Target
from forewarn.patterns.whole_log import is_event, onsets_of
from forewarn.patterns.wording import distinct_name
from forewarn.signals.fitting import fit_limits
from forewarn.signals.language import Signal
from forewarn.signals.stage import derive
from forewarn.titles import titled

MOST_ONSETS_LISTED = 50

_LEADS_AN_ONSET = 3
_MOST_PATTERNS = 10
_MOST_READINGS = 100
_SHARE_OUTSIDE = 0.002
_WINDOWS_ELSEWHERE = 2_000
# What is in more of the other windows than this is usual.
_COMMONEST = 0.1
_LONGEST_HORIZON = 7 * DAY


class Lead(NamedTuple):
    """`elsewhere` is the share of other windows of the same length that have the event."""

    event: str
    notice: int
    elsewhere: float


class Unusual(NamedTuple):
    """`leads` are by the onset's entity and time, the rarest first."""

    target: Target
    leads: dict[tuple[str, int], list[Lead]]
    signals: list[Signal]


def horizon_for_few(log: Batch) -> int:
    """Nothing in so few onsets can propose one, so it is a small part of the log."""
    return round_down(min(max(int(log.time[-1] - log.time[0]) // 50, 1_000), _LONGEST_HORIZON))


def find_unusual(log: Batch, target: Target, base: Model) -> Unusual:
    onsets = onsets_of(log := usable(log, target.event, target.averted_by, base), target, base)
    if not 0 < len(onsets) <= MOST_ONSETS_LISTED:
        return Unusual(target, {}, [])
    signals = [each for name in sorted(log.readings)[:_MOST_READINGS] for each in fit_limits(log, name, _SHARE_OUTSIDE)]
    sensed = derive(log, signals)
    # Of a limit's two events, the second is its being crossed.
    events = Batch.concatenate(
        [
            replace(log, readings={})[~is_event(log, target.event, base) & (log.event >= 0)],
            sensed[sensed.event % 2 == 1],
        ]
    )
    others, leads = _other_moments(log, onsets, target), [list[Lead]() for _ in range(len(onsets))]
    order = np.argsort(events.event, kind="stable")
    for name, rows in zip(
        events.events, np.split(order, np.cumsum(np.bincount(events.event, minlength=len(events.events)))), strict=False
    ):
        own = Moments.ordered(events.entity[rows], events.time[rows])
        notice, elsewhere = (at.time - own.last_until(at.later(-target.lead)) for at in (onsets, others))
        if (notice <= target.horizon).any() and len(others) and not name.endswith(CLEARED):
            share = float(np.mean(elsewhere <= target.horizon))
            for onset in np.flatnonzero((notice <= target.horizon) & (share <= _COMMONEST)).tolist():
                leads[onset].append(Lead(name, int(notice[onset]), share))
    # What comes before several onsets is less likely to be chance.
    counts = Counter(lead.event for own in leads for lead in own)
    ranked = (sorted(own, key=lambda lead: (lead.elsewhere + 1 / len(others)) ** counts[lead.event]) for own in leads)
    keys = zip((log.entities[entity] for entity in onsets.entity.tolist()), onsets.time.tolist(), strict=True)
    return Unusual(target, {key: own[:_LEADS_AN_ONSET] for key, own in zip(keys, ranked, strict=True)}, signals)


def with_leads(model: Model, unusual: Unusual, as_patterns: bool) -> Model:
    """A model that has no pattern, with the leads in its description and, if asked, as patterns that page nobody."""
    if not unusual.leads:
        return model
    target, lines = unusual.target, [model.description]
    lines.append(f"Unusual in the {describe_duration(target.horizon)} before each onset, and proving nothing:")
    for (entity, time), leads in sorted(unusual.leads.items(), key=lambda each: each[0][::-1]):
        told = (
            f"{titled(event, model.titles)} {describe_duration(notice)} before, and in {elsewhere:.1%} of other windows"
            for event, notice, elsewhere in leads
        )
        lines.append(f"  {format_time(time)} {entity}: {'; '.join(told) or 'nothing'}")
    every = [lead for leads in unusual.leads.values() for lead in leads]
    counts, shares = Counter(lead.event for lead in every), {lead.event: lead.elsewhere for lead in every}
    events = sorted(counts, key=lambda event: (-counts[event], shares[event], event))[:_MOST_PATTERNS] * as_patterns
    patterns: dict[str, object] = {}
    for event in events:
        name = distinct_name(f"{event} > {target.event}", patterns)
        record = f"{counts[event]} of {len(unusual.leads)} onsets"
        patterns[name] = {
            "name": name,
            "description": f"Unproven: before {record}, and in {shares[event]:.1%} of other windows.",
            "steps": {"a": event},
            "predicts": {"event": target.event, "after": list(map(format_duration, (target.lead, target.horizon)))},
            "notify": False,
        }
    if every and not as_patterns:
        lines.append("`learn --unproven` writes these as patterns that keep a score and page nobody.")
    signals = [signal.to_plain() for signal in unusual.signals if signal.events[1] in events]
    content = {"description": "\n".join(lines), "targets": [target.to_plain()], "signals": signals}
    return Model.parse(model.to_plain() | content | {"patterns": list(patterns.values())})


def _other_moments(log: Batch, onsets: Moments, target: Target) -> Moments:
    """At random while the entities that have onsets are on record, and away from those onsets."""
    first, last = np.full(len(log.entities), log.time[-1]), np.full(len(log.entities), log.time[0])
    np.minimum.at(first, log.entity, log.time)
    np.maximum.at(last, log.entity, log.time)
    entity = np.resize(onsets.entity, _WINDOWS_ELSEWHERE)
    time = np.random.default_rng(0).integers(np.minimum(first + target.horizon, last)[entity], last[entity] + 1)
    moments = Moments.ordered(entity, time)
    is_near = onsets.first_from(moments, -target.horizon) - moments.time <= target.horizon
    return moments[~is_near]
