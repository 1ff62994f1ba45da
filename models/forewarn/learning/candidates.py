"""The chains worth trying as warnings: the parts of the target's signatures, and whatever often comes before it."""

import numpy as np

from forewarn.arrays import Bools
from forewarn.durations import round_down, round_up
from forewarn.moments import Moments
from forewarn.observations.batch import NO_EVENT, Batch
from forewarn.patterns.model import Target
from forewarn.transitions.findings import Window
from forewarn.transitions.relations import find_relations
from forewarn.transitions.signatures import Chain, abduce

_MOST_EVENTS = 40
_MOST_CHAINS = 200
_FEWEST_ONSETS_PRECEDED = 3


def with_onsets_only(log: Batch, is_target: Bools, onsets: Moments, name: str) -> Batch:
    """The log with the target's events replaced by its onsets, so that neither repeats nor members precede it.

    Entities keep their codes.
    """
    rest = log[~is_target]
    marks = Batch(onsets.time, onsets.entity, np.zeros(len(onsets), np.int64), log.entities, [name])
    return Batch.concatenate([rest, marks]).in_time_order()


def candidate_chains(log: Batch, onsets: Moments, target: Target) -> list[Chain]:
    """`log` holds the target only as onsets."""
    frequent = _often_before(log, onsets, target)
    relations = [each for each in find_relations(log).relations if each.source != target.event]
    signatures = [Chain.of(path) for path in abduce(relations, target.event)]
    # The end of a signature may come too late to be of use, so every part of it is tried.
    chains = [
        chain.part(start, end)
        for chain in signatures
        for start in range(len(chain.events))
        for end in range(start + 2, len(chain.events))
    ]
    chains += [Chain.of((relation,)) for relation in relations if relation.follower in frequent]
    distinct = list(dict.fromkeys(chains))[:_MOST_CHAINS]
    return [
        *(Chain((event,)) for event in frequent),
        *(
            Chain(chain.events, tuple(_widened(delay, margin) for delay in chain.delays))
            for chain in distinct
            for margin in (0, 0.3)
        ),
    ]


def _often_before(log: Batch, onsets: Moments, target: Target) -> list[str]:
    """The events with the most to gain: many onsets preceded in time, for how common they are."""
    order = np.lexsort((log.time, log.entity))
    order = order[log.event[order] != NO_EVENT]
    moments, events = Moments(log.entity[order], log.time[order]), log.event[order]
    notice = onsets.first_from(moments) - moments.time
    in_time = (target.lead <= notice) & (notice <= target.horizon)
    onset = onsets.places_after(moments.entity, moments.time, -1)
    preceded = np.bincount(
        np.unique(events[in_time] * len(onsets) + onset[in_time]) // len(onsets), minlength=len(log.events)
    )
    precision = np.bincount(events[in_time], minlength=len(log.events)) / np.bincount(
        events, minlength=len(log.events)
    ).clip(1)
    ranked = sorted(zip(-precision * preceded, log.events, preceded, strict=True))
    return [name for _, name, count in ranked if count >= _FEWEST_ONSETS_PRECEDED and name != target.event][
        :_MOST_EVENTS
    ]


def _widened(delay: Window, margin: float) -> Window:
    """Typical delays leave out the rarest, which a warning may want."""
    extra = int(margin * (delay[1] - delay[0]))
    return round_down(max(delay[0] - extra, 0)), round_up(delay[1] + extra)
