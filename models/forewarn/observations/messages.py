"""Free text to event names and readings, by a user's rules or else by the frozen rules of `name_of`."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import field_validator, model_validator

from forewarn.errors import InputError, quoted, suggestion
from forewarn.observations.expressions import check_pattern, extract, search
from forewarn.observations.masking import name_of, within_limit, without_padding
from forewarn.observations.shapes import Column, distinct_of
from forewarn.observations.templates import split_template
from forewarn.schema import Name, Section

__all__ = ["Rule", "check_pattern", "extract", "name_of", "read_messages"]

_LONGEST_CACHED = 300

_cached_name_of = lru_cache(1 << 15)(name_of)


class Rule(Section):
    """A message in which `match` is found gets the name `event`, and the groups in `readings` as numbers."""

    match: str
    event: Name | None = None
    readings: tuple[str, ...] = ()

    @field_validator("match")
    @classmethod
    def _check_match(cls, pattern: str) -> str:
        check_pattern(pattern)
        return pattern

    @model_validator(mode="after")
    def _check_groups(self) -> Self:
        groups = check_pattern(self.match)
        for name in (*self.readings, *split_template(self.event or "", strict=True)[1]):
            if name not in groups:
                way_out = suggestion(name, groups) or "Write one as (?<name>...)."
                raise InputError(f"`match` has no group named {quoted(name)}. {way_out}")
        return self


def read_messages(column: Column, rules: Sequence[Rule]) -> tuple[pa.Array, dict[str, pa.Array]]:
    """Each row's event name (null for an empty message), and the text of every reading that a rule lists.

    The first rule that matches a message, as it was typed, decides.
    """
    messages, place_of = distinct_of(column)
    names: list[str | None] = [None] * len(messages)
    readings = {name: pa.nulls(len(messages), pa.string()) for rule in rules for name in rule.readings}
    unmatched = messages
    for rule in rules:
        is_match, groups = search(unmatched, rule.match)
        if not is_match.true_count:
            continue
        unmatched = pc.if_else(is_match, None, unmatched)
        for name in rule.readings:
            text = pc.utf8_trim_whitespace(groups[name])
            readings[name] = pc.coalesce(readings[name], pc.if_else(pc.equal(text, ""), None, text))
        if rule.event:
            places = np.flatnonzero(is_match).tolist()
            for place, event in zip(places, _fill(rule.event, groups, is_match), strict=True):
                names[place] = event
    # A template that comes out empty must not lose the event.
    events = [name or _name(message or "") or None for name, message in zip(names, messages.to_pylist(), strict=True)]
    return pa.array(events, pa.string()).take(place_of), {name: text.take(place_of) for name, text in readings.items()}


def _name(message: str) -> str:
    return _cached_name_of(message) if len(message) <= _LONGEST_CACHED else name_of(message)


def _fill(template: str, groups: dict[str, pa.Array], is_match: pa.Array) -> list[str]:
    (first, *texts), used = split_template(template)
    parts = [pa.repeat(first, is_match.true_count)]
    for name, text in zip(used, texts, strict=True):
        parts += [pc.utf8_trim_whitespace(groups[name].filter(is_match)), text]
    distinct, place_of = distinct_of(pc.binary_join_element_wise(*parts, ""))
    names = [within_limit(without_padding(name)) for name in distinct.to_pylist()]
    return [names[place] for place in place_of.tolist()]
