"""The verbs. Each takes observations as a DataFrame or as files, and the commands are thin callers of them."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from os import PathLike
from typing import TypeAlias, TypedDict, Unpack

import numpy as np
import pandas as pd

from forewarn import explanation, replaying
from forewarn.durations import NEVER, SECOND, parse_duration
from forewarn.errors import InputError, quoted, suggestion
from forewarn.learning import backtesting, learner
from forewarn.observations.batch import Batch
from forewarn.observations.columns import SOLE_ENTITY, Layout
from forewarn.observations.files import read_files
from forewarn.observations.frames import read_frame
from forewarn.observations.times import format_time, parse_time
from forewarn.patterns.lines import ALERT_KEYS, MATCH_KEYS, Line
from forewarn.patterns.model import Model
from forewarn.schema import check_timezone
from forewarn.transitions.relations import DelayRule, Rule, find_relations
from forewarn.transitions.signatures import find_signatures

File: TypeAlias = str | PathLike[str]
Data: TypeAlias = pd.DataFrame | File | Sequence[File]
Span: TypeAlias = str | timedelta
Time: TypeAlias = str | datetime | float

_log = logging.getLogger(__name__)


class Columns(TypedDict, total=False):
    """The names of columns that differ from the plain form, and the zone of times that have none."""

    time: str | None
    entity: str | None
    event: str | None
    timezone: str | None


def learn(
    data: Data,
    target: str,
    *,
    horizon: Span | None = None,
    lead: Span | None = None,
    quiet: Span | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
    **columns: Unpack[Columns],
) -> Model:
    """Learn patterns that warn of `target`. The description says how they did on unseen time, or why there is none."""
    spans = [None if span is None else parse_duration(span) for span in (horizon, lead, quiet)]
    base = Model.parse({"groups": groups, "timezone": columns.get("timezone")})
    log = _read(data, columns, base)
    _check_has_event(log, target, base)
    return learner.learn(log, target, base, *spans)


def replay(
    data: Data, model: Model | File, *, until: Time | None = None, matches: bool = False, **columns: Unpack[Columns]
) -> pd.DataFrame:
    """A row when an alert opens and one when it ends or, with `matches`, a row for each match.

    >>> log = pd.DataFrame({"time": [0, 5, 9], "entity": "pump-17", "event": ["hot", "noisy", "trip"]})
    >>> rule = {"name": "wear", "steps": {"a": "hot", "b": "noisy"}, "within": "1m"}
    >>> model = Model.parse({"patterns": [rule | {"predicts": {"event": "trip", "after": ["1s", "1m"]}}]})
    >>> replay(log, model)[["time", "status"]]
                           time     status
    0 1970-01-01 00:00:05+00:00     firing
    1 1970-01-01 00:00:09+00:00  confirmed
    """
    lines = [line for some in replay_lines(data, model, until=until, matches=matches, **columns) for line in some]
    frame = pd.DataFrame(lines, columns=MATCH_KEYS if matches else ALERT_KEYS)
    times = frame.columns.intersection(["time", "opened"])
    return frame.assign(**{name: pd.to_datetime(frame[name], utc=True, format="ISO8601") for name in times})


def replay_lines(
    data: Data, model: Model | File, *, until: Time | None = None, matches: bool = False, **columns: Unpack[Columns]
) -> Iterator[list[Line]]:
    """`replay` as the lines that the daemon writes, some at a time."""
    log, model = _read_for(data, model, columns)
    for outcome in replaying.replay(log, model, _time(until, columns, model)):
        yield outcome.match_lines() if matches else outcome.alert_lines()


def backtest(
    data: Data, model: Model | File, *, start: Time | None = None, until: Time | None = None, **columns: Unpack[Columns]
) -> pd.DataFrame:
    """A row for each target: how the model's warnings would have done from `start` on."""
    log, model = _read_for(data, model, columns)
    first, last = _time(start, columns, model), _time(until, columns, model)
    if first is not None and len(log) and first > (end := int(log.time[-1]) if last is None else last):
        raise InputError(f"There is nothing to score from {format_time(first)}: the clock stops at {format_time(end)}.")
    if not model.all_targets:
        _log.warning("The model has no target and predicts nothing, so there is nothing to score.")
    rows = []
    for result in backtesting.backtest(log, model, NEVER if first is None else first, last):
        score = result.score
        notices = np.quantile(score.notices / SECOND, [0.1, 0.5, 0.9]) if score.hits else [np.nan] * 3
        rates = score.precision, score.recall, score.f1
        rows.append(
            (result.target.event, *rates, score.hits, score.episodes, score.onsets, result.false_alarms_a_day, *notices)
        )
    names = "target precision recall f1 hits warnings onsets false_alarms_a_day"
    return pd.DataFrame(rows, columns=[*names.split(), *(f"lead_{name}_seconds" for name in ("p10", "median", "p90"))])


def explain(data: Data, model: Model | File, subject: str, at: Time, **columns: Unpack[Columns]) -> pd.DataFrame:
    """A row for each pattern: whether it matched the entity `subject` at that time, and why."""
    log, model = _read_for(data, model, columns)
    if subject not in log.entities or not len(log):
        raise InputError(f"The input has no entity {quoted(subject)}. {suggestion(subject, log.entities)}")
    lines = explanation.explain(log, model, subject, parse_time(at, _zone(columns, model)))
    return pd.DataFrame(lines, columns=["pattern", "matched", "last_match", "alert_since", "reason"])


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
    longest = None if window is None else parse_duration(window)
    found = find_relations(
        _read(data, columns, Model()),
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
    log, longest = _read(data, columns, Model()), None if window is None else parse_duration(window)
    _check_has_event(log, target, Model())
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


def _read(data: Data, columns: Columns, model: Model) -> Batch:
    if unknown := columns.keys() - Columns.__annotations__:
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    fields = columns.get("time") or "time", columns.get("entity"), columns.get("event")
    layout = Layout(*fields, tuple(model.readings), _zone(columns, model))
    if isinstance(data, pd.DataFrame):
        log = read_frame(data, layout)
    else:
        log = read_files([data] if isinstance(data, str | PathLike) else data, layout)
    if len(log) and not log.events:
        raise InputError("No row has an event. If the column is not named 'event', give its name (--event).")
    if SOLE_ENTITY in log.entities[:1] and len(log.entities) == 1 and not layout.entity:
        _log.warning(
            f"All rows are one entity, {SOLE_ENTITY!r}. If a column tells machines apart, give its name (--entity)."
        )
    return log


def _read_for(data: Data, model: Model | File, columns: Columns) -> tuple[Batch, Model]:
    model = model if isinstance(model, Model) else Model.load(model)
    log = _read(data, columns, model)
    replaying.warn_of_unseen_names(log, model)
    return log, model


def _check_has_event(log: Batch, name: str, model: Model) -> None:
    if not model.events_of(name, log.events):
        raise InputError(f"The input has no event {quoted(name)}. {suggestion(name, log.events)}")


def _zone(columns: Columns, model: Model) -> str:
    return check_timezone(columns.get("timezone") or model.timezone)


def _time(given: Time | None, columns: Columns, model: Model) -> int | None:
    return None if given is None else parse_time(given, _zone(columns, model))


def _seconds(bounds: tuple[int, int]) -> list[float]:
    return [bound / SECOND for bound in bounds]
