"""Learn a model for one target: fit on earlier onsets, and keep the result only if it holds on the later ones."""

from dataclasses import replace
from typing import Any

import numpy as np

from forewarn.durations import describe_duration, format_duration, round_up
from forewarn.learning.backtesting import backtest
from forewarn.learning.candidates import candidate_chains, with_onsets_only
from forewarn.learning.proof import beats_its_mirror, beats_other_events, score_of
from forewarn.learning.selection import Candidate, Trial, choose
from forewarn.moments import Moments
from forewarn.observations.batch import NO_EVENT, Batch
from forewarn.observations.times import format_time
from forewarn.patterns.model import Model, Target
from forewarn.patterns.whole_log import is_event, onsets_of
from forewarn.patterns.wording import distinct_name
from forewarn.replaying import up_to
from forewarn.transitions.relations import find_relations
from forewarn.transitions.signatures import chain_matches

FEWEST_ONSETS = 10
FITTED_SHARE = 0.7


def learn(log: Batch, event: str, base: Model, horizon: int | None, lead: int | None, quiet: int | None) -> Model:
    """`log` is in time order, and `base` has the groups and zone. The description gives the outcome."""
    is_target = is_event(log, event, base)
    target_events = Moments.ordered(log.entity[is_target], log.time[is_target])
    if horizon is None:
        horizon = _propose_horizon(with_onsets_only(log, is_target, target_events, event), event, lead or 0)
    if horizon is None:
        notice = f" at least {format_duration(lead)}" if lead else ""
        return _model(base, f"No pattern: no event clearly comes{notice} before {event}. Try giving a horizon.")
    target = Target.of(event, horizon, lead, quiet)
    onsets = onsets_of(log, target, base)
    if len(onsets) < FEWEST_ONSETS:
        merged = f" Its {len(target_events)} events count as so few because `quiet` is {format_duration(target.quiet)}."
        reason = f"proving one takes {FEWEST_ONSETS} onsets, and {event} has {len(onsets)}."
        return _model(base, f"No pattern: {reason}{merged * (len(target_events) >= FEWEST_ONSETS)}", target)

    split = int(np.sort(onsets.time)[int(FITTED_SHARE * len(onsets)) - 1])
    marked = with_onsets_only(up_to(log, split), is_target[log.time <= split], onsets[onsets.time <= split], event)
    chains = candidate_chains(marked, onsets[onsets.time <= split], target)
    candidates = [
        Candidate(chain, when_quiet, matches)
        for chain, matches in zip(chains, chain_matches(log, chains), strict=True)
        for when_quiet in (False, True)
    ]
    chosen = choose(candidates, Trial(target, target_events, onsets, int(log.time[0]), split))
    if not chosen:
        window = f"{format_duration(target.lead)} to {format_duration(target.horizon)}"
        return _model(base, f"No pattern: nothing comes {window} before {event} often enough to warn of it.", target)
    later = Trial(target, target_events, onsets, split + 1, int(log.time[-1]))
    is_other = ~is_target & (log.event != NO_EVENT)
    other_events = Moments.ordered(log.entity[is_other], log.time[is_other])
    mirrored_onsets = onsets_of(replace(log, time=-log.time)[is_target].in_time_order(), target, base)
    if not (
        beats_other_events(chosen, later, other_events)
        or beats_its_mirror(chosen, later, mirrored_onsets, len(candidates))
    ):
        score = score_of(chosen, later)
        record = f"was right {score.hits} of {score.episodes} times after that, with {score.onsets} onsets to go by"
        reason = f"the best up to {format_time(split)} {record}. That could be chance; a longer log may settle it."
        return _model(base, f"No pattern: {reason}", target)

    patterns = _patterns(chosen, target)
    [held_out] = backtest(log, _model(base, "", target, patterns), start=split + 1)
    score = held_out.score
    record = (
        f"Fitted up to {format_time(split)}. After that it was right {score.hits} of {score.episodes} times, "
        f"and warned of {score.hits} of {score.onsets} onsets, "
        f"typically {describe_duration(np.median(score.notices))} ahead."
    )
    return _model(base, record, target, patterns)


def _propose_horizon(log: Batch, event: str, lead: int) -> int | None:
    """Twice the longest typical delay of the three strongest precursors."""
    delays = [
        each.delay[1] for each in find_relations(log).relations if each.follower == event and each.delay[1] > lead
    ]
    return round_up(2 * max(delays[:3])) if delays else None


def _patterns(chosen: list[Candidate], target: Target) -> list[dict[str, Any]]:
    patterns: dict[str, dict[str, Any]] = {}
    for candidate in chosen:
        name = " > ".join((*candidate.chain.events, target.event))
        name = distinct_name(name, (candidate.chain, candidate.when_quiet), patterns)
        patterns[name] = candidate.chain.as_pattern(name) | {
            "require": [{"event": target.event, "last": format_duration(target.quiet), "at_most": 0}]
            * candidate.when_quiet,
            "predicts": {
                "event": target.event,
                "after": [format_duration(target.lead), format_duration(target.horizon)],
            },
        }
    return list(patterns.values())


def _model(
    base: Model, description: str, target: Target | None = None, patterns: list[dict[str, Any]] | None = None
) -> Model:
    targets = [target.to_plain()] if target else []
    return Model.parse(base.to_plain() | {"description": description, "targets": targets, "patterns": patterns})
