"""A survey for a person: a report, and a configuration with comments."""

import json
import re
from collections.abc import Iterator
from typing import Any

from forewarn.durations import DAY, describe_duration, format_duration
from forewarn.errors import listed, quoted
from forewarn.observations.layout import SOLE_ENTITY
from forewarn.observations.times import format_time
from forewarn.survey.findings import CHATTER, FLOOD, LEAST_ONSETS
from forewarn.survey.survey import Look, Survey

_COMMENTS = {
    "encoding": "Told from the content. Change it if names look wrong.",
    "each": "Each item of this array is an observation.",
    "dates": "So that a file or stream that does not show the order is read the same way.",
    "entity": "Patterns are matched within one entity.",
    "message": "Free text: padding is ignored, and measurements are masked.",
    "end": "Each end becomes the event NAME.cleared.",
    "state": "A clear becomes the event NAME.cleared.",
    "missing": "These stand for no value.",
    "flags": "Each is an event when it turns on, and NAME.cleared when it turns off.",
    "counters": "Each becomes the reading NAME.rate, per second.",
    "readings": "Remove any that is not a measurement.",
    "for": "What differs from one input to the next.",
}
_WIDTH = 116


def report_of(survey: Survey) -> Iterator[str]:
    for look in survey.looks:
        yield from _how_it_was_read(look)
    for one, other, names, is_renamed in survey.shared:
        outcome = (
            "One file's now have a prefix, to tell them apart." if is_renamed else "They count as the same events."
        )
        yield f"{one} and {other} share the names {listed(names, 6)}. {outcome}"
    if len({frozenset(look.log.entities) for look in survey.looks}) > 1 and not set.intersection(
        *({*look.log.entities} for look in survey.looks)
    ):
        yield "No entity is in all the files, and a pattern needs its events on one. Check `entity`."
    if not survey.load:
        yield "There are no events. To learn warnings from readings, add a file of failures."
        return
    an_hour, flooded, busiest = survey.load
    yield (
        f"Alarm load: {an_hour:,.{1 if an_hour > 1 else 3}f} an hour. {flooded:.1%} of {describe_duration(FLOOD[1])} "
        f"periods have more than {FLOOD[0]}, and the ten commonest names make {busiest:.0%}."
    )
    yield "Worst chatterers:" if survey.chatterers else "Nothing chatters."
    for event, raises, repeats in survey.chatterers:
        yield f"  {quoted(event)}: {repeats:,} of {raises:,} come within {describe_duration(CHATTER)} of the last"
    yield (
        "Most worth predicting:"
        if survey.candidates
        else f"No event has the {LEAST_ONSETS} onsets that it takes to prove a warning."
    )
    for event, onsets, entities, precursor, delay in survey.candidates:
        after = f"; tends to follow {quoted(precursor)} by {describe_duration(delay)}" if precursor and delay else ""
        yield f"  {quoted(event)}: {onsets:,} onsets on {_count(entities, 'entity', 'entities')}{after}"


def configuration_of(survey: Survey, source: dict[str, Any]) -> str:
    lines = [
        "# Every command that reads files takes this as --config, and `forewarn run` takes it too.",
        *_entry("source", source, 0),
    ]
    lines += ["fields:", *_section(survey.fields, 1)]
    if not any("timezone" in look.guess.settings for look in survey.looks):
        lines.append("  # timezone: Europe/Paris  # The zone of times that have none. Without it, UTC.")
    for key, value in (each for look in survey.looks for each in look.guess.suggestions.items()):
        lines += ["  # A guess. Check it before you use it:", f"  # {key}: {_flow(value)}"]
    if survey.chatterers:
        lines.append(f"  # chatter: {format_duration(CHATTER)}  # Counts an alarm that keeps coming and going as one.")
    lines.append("targets:  # What to warn of. One may also be written {event: NAME, horizon: 30m, lead: 1m}.")
    for place, each in enumerate(survey.candidates):
        lines.append(f"  {'# ' * bool(place)}- {_flow(each.event)}  # {each.onsets:,} onsets")
    lines.append('# alerts: {file: alerts.jsonl, alertmanager: {urls: ["http://localhost:9093"]}}')
    return "\n".join(lines) + "\n"


def _how_it_was_read(look: Look) -> Iterator[str]:
    log, settings = look.log, look.guess.settings
    yield f"{look.source.name}: {', '.join(look.source.table.form)}"
    span = f", from {format_time(log.time[0])} to {format_time(log.time[-1])}" if len(log) else ""
    rows = look.source.table.rows
    made = _count(len(log), "observation", "observations")
    yield f"  {made if rows is None else _count(rows, 'row', 'rows') + f', giving {made}' * (rows != len(log))}{span}"
    if len(log) and log.time[-1] < 365 * DAY:
        yield "  Its times fall in 1970. If they are not seconds from a start, give `time_unit` or `time_format`."
    yield f"  time      {look.guess.time}"
    entities = f"{_count(len(log.entities), 'entity', 'entities')}, such as {listed(log.entities[:3])}"
    is_one = "entity" not in settings and list(log.entities) == [SOLE_ENTITY]
    yield f"  entity    {'none, so all is one' if is_one else _from(settings.get('entity')) + entities}"
    if log.events:
        column = settings.get("event") or settings.get("message") or settings.get("flags")
        yield f"  event     {_from(column)}{_count(len(log.events), 'name', 'names')}, such as {listed(log.events[:3])}"
    for key in ("state", "end", "missing"):
        if key in settings:
            yield f"  {key:10}{_flow(settings[key])}"
    if log.readings:
        yield f"  readings  {listed(log.readings, 8)}" + ", with decimal commas" * ("decimal" in settings)
    if left_out := [f"{quoted(name)} ({reason})" for name, reason in look.guess.left_out.items()]:
        yield f"  left out  {', '.join(left_out)}"


def _from(column: object) -> str:
    return f"{listed(column) if isinstance(column, list) else quoted(column)}: " if column else ""


def _count(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def _section(settings: dict[str, Any], depth: int) -> Iterator[str]:
    for key, value in settings.items():
        if key != "for":
            yield from _entry(key, value, depth, _COMMENTS.get(key))
            continue
        yield f"{'  ' * depth}for:  # {_COMMENTS[key]}"
        for name, own in value.items():
            yield f"{'  ' * (depth + 1)}{_flow(name)}:" + " {}" * (not own)
            yield from _section(own, depth + 2)


def _entry(key: str, value: object, depth: int, comment: str | None = None) -> Iterator[str]:
    start, remark = f"{'  ' * depth}{key}:", f"  # {comment}" if comment and value else ""
    if len(start + _flow(value) + remark) < _WIDTH or not isinstance(value, list):
        yield f"{start} {_flow(value)}{remark}"
    else:
        yield start + remark
        yield from (f"{'  ' * (depth + 1)}- {_flow(each)}" for each in value)


def _flow(value: object) -> str:
    """YAML on one line. Anything but a simple word is quoted, so that no name can become syntax."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    if re.fullmatch(r"\w[\w./-]*", value) and value != "null":
        return value
    return (
        '"'
        + "".join(
            each
            if each.isprintable() and each not in '"\\'
            else f"\\U{ord(each):08x}"
            if each not in '"\\'
            else f"\\{each}"
            for each in value
        )
        + '"'
    )
