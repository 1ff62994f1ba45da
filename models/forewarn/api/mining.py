"""The verbs that look for structure in a log."""

import logging
from typing import Any, Unpack

import pandas as pd

from forewarn.api.inputs import Columns, Data, Span, known_event, read, span_of, split_options
from forewarn.durations import SECOND
from forewarn.errors import InputError, quoted, suggestion
from forewarn.patterns.model import Model
from forewarn.sequences import miner
from forewarn.sequences.settings import Mining
from forewarn.transitions.relations import DelayRule, Rule, find_relations
from forewarn.transitions.signatures import find_signatures

_log = logging.getLogger(__name__)


def mine_relations(
    data: Data,
    *,
    rejected: bool = False,
    window: Span | None = None,
    adjacent: bool = False,
    rule: Rule = "both",
    noise: float = 0.0,
    delays: DelayRule = "typical",
    seed: int = 0,
    **columns: Unpack[Columns],
) -> pd.DataFrame:
    """A row for each event that follows another, strongest first. `rejected` adds the pairs that were not kept."""
    longest = span_of(window)
    found = find_relations(
        read(data, columns, Model()),
        adjacent=adjacent,
        window=longest,
        rule=rule,
        noise=noise,
        delays=delays,
        seed=seed,
        rejected=rejected,
    )
    rows = [
        (
            each.source,
            each.follower,
            each.count,
            each.probability,
            each.m,
            each.bjl,
            _seconds(each.delay),
            each.p_value,
            each.kept,
            each.reason,
        )
        for each in found.relations
    ]
    return pd.DataFrame(
        rows, columns=["from", "to", "count", "probability", "m", "bjl", "delay_seconds", "p_value", "kept", "reason"]
    )


def mine_signatures(
    data: Data,
    target: str,
    *,
    anticipation: float = 0.5,
    cover: float = 0.1,
    window: Span | None = None,
    adjacent: bool = False,
    rule: Rule = "both",
    noise: float = 0.0,
    delays: DelayRule = "typical",
    seed: int = 0,
    **columns: Unpack[Columns],
) -> pd.DataFrame:
    """A row for each path to `target` whose anticipation and cover reach those shares, best first."""
    if not (0 <= anticipation <= 1 and 0 <= cover <= 1):
        raise InputError("Anticipation and cover are shares, from 0 to 1.")
    log, longest = read(data, columns, Model()), span_of(window)
    target = known_event(log, target, Model())
    found = find_relations(log, adjacent=adjacent, window=longest, rule=rule, noise=noise, delays=delays, seed=seed)
    rows = [
        (
            list(each.chain.events),
            each.anticipation,
            each.cover,
            each.occurrences,
            list(map(_seconds, each.chain.delays)),
        )
        for each in find_signatures(log, found.relations, target, anticipation, cover)
    ]
    return pd.DataFrame(rows, columns=["path", "anticipation", "cover", "occurrences", "delays_seconds"])


def _seconds(bounds: tuple[int, int]) -> list[float]:
    return [bound / SECOND for bound in bounds]


def mine_sequences(data: Data, support: float | str, *, closed: bool = False, **options: Any) -> pd.DataFrame:
    """A row for each frequent pattern, commonest first. `options` are the columns, and the window and constraints.

    >>> log = pd.DataFrame({"time": [1, 2, 1, 3], "entity": ["x", "x", "y", "y"], "event": ["A", "B", "A", "B"]})
    >>> mine_sequences(log, support=1, closed=True)
          pattern  support  share
    0  [[A], [B]]        2    1.0
    """
    columns, options = split_options(options)
    settings = Mining.parse({"support": support, **options})
    log = read(data, columns, Model())
    for name in settings.events:
        if name not in log.events:
            _log.warning(f"The input has no event {quoted(name)}. {suggestion(name, log.events)}")
    frequent = miner.mine(log, settings, closed)
    if frequent.threshold > frequent.wanted:
        raised = f"so the support was raised from {frequent.wanted:,} to {frequent.threshold:,} sequences."
        outcome = "even in every sequence, so none is listed." if frequent.threshold > frequent.sequences else raised
        _log.warning(f"Over {settings.max_patterns:,} patterns are frequent, {outcome} --max-length makes for fewer.")
    rows = [(list(map(list, pattern)), count, count / frequent.sequences) for pattern, count in frequent.ranked()]
    return pd.DataFrame(rows, columns=["pattern", "support", "share"])
