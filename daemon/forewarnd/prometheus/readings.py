"""The values of named queries, as readings."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from forewarn.arrays import Floats, Ints
from forewarn.errors import InputError, quoted
from forewarn.limits import MAX_FOUND_READINGS
from forewarn.observations.batch import NO_EVENT, Batch
from forewarnd.prometheus.client import Client, Labels, Series, Span
from forewarnd.prometheus.entities import EntityRule
from forewarnd.prometheus.progress import Progress, reporter


class _Values(NamedTuple):
    entity: str
    reading: str
    times: Ints
    values: Floats


def read_queries(
    client: Client, queries: Mapping[str, str], span: Span, step: int, rule: EntityRule, progress: Progress
) -> Batch:
    """A row for each time and entity that has a value."""
    parts: list[_Values] = []
    for name, query in queries.items():
        found, report = list[Series](), reporter(progress, name, span)
        for piece, more in client.evaluations(query, span, step):
            kept = ((series, np.isfinite(series.values)) for series in more)
            found += [Series(each.labels, each.times[ok], each.values[ok]) for each, ok in kept if ok.any()]
            report(piece.end)
        if not found:
            raise InputError(f"The query {quoted(name)} has no numbers in that time. Try it in Prometheus's own page.")
        places = _places(name, {series.labels for series in found}, rule)
        parts += [_Values(*places[series.labels], series.times, series.values) for series in found]
        if len({part.reading for part in parts}) > MAX_FOUND_READINGS:
            raise InputError(
                f"With {quoted(name)} there are more readings than the limit of {MAX_FOUND_READINGS:,}. "
                "Aggregate it, as in max by (job) (...), or give --entity."
            )
    return _batch_of(parts)


def _places(name: str, series: set[Labels], rule: EntityRule) -> dict[Labels, tuple[str, str]]:
    """The entity and reading of each. Every entity's readings are named alike, so that a pattern fits them all."""
    by_entity: dict[str, list[Labels]] = {}
    for labels in series:
        by_entity.setdefault(rule.entity_of(dict(labels)), []).append(labels)
    telling = {label for own in by_entity.values() for labels in own for label, _ in labels ^ own[0]}

    def reading(labels: Labels) -> str:
        pairs = ",".join(f"{label}={value}" for label, value in sorted(labels) if label in telling)
        return f"{name}{{{pairs}}}" if pairs else name

    return {labels: (entity, reading(labels)) for entity, own in by_entity.items() for labels in own}


def _batch_of(parts: list[_Values]) -> Batch:
    entities = {name: code for code, name in enumerate(sorted({part.entity for part in parts}))}
    moments = np.unique(np.concatenate([np.empty(0, np.int64), *(part.times for part in parts)]))
    cells = [np.searchsorted(moments, part.times) * len(entities) + entities[part.entity] for part in parts]
    rows = np.unique(np.concatenate([np.empty(0, np.int64), *cells]))
    readings = {name: np.full(len(rows), np.nan) for name in sorted({part.reading for part in parts})}
    for part, own in zip(parts, cells, strict=True):
        readings[part.reading][np.searchsorted(rows, own)] = part.values
    moment, entity = np.divmod(rows, len(entities) or 1)
    return Batch(moments[moment], entity, np.full(len(rows), NO_EVENT), list(entities), [], readings)
