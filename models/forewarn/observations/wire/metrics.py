"""Telegraf's metrics as rows, whichever way they were written. Different series never share a name."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from forewarn.observations.wire.long_rows import (
    NO_READING,
    NO_VALUE,
    Rows,
    Time,
    are_numbers,
    as_text,
    checked_name,
    extra_columns,
)

_MEASUREMENT = ("measurement", "name")
_ESCAPES = {ord(mark): "\\" + mark for mark in "\\{},="}
# The first bare dot ends the measurement, so a field may keep its own.
_MEASUREMENT_ESCAPES = _ESCAPES | {ord("."): "\\."}


class Series(NamedTuple):
    """`labels` are the tags that go into the names of readings."""

    measurement: str
    tags: Mapping[str, str]
    labels: tuple[tuple[str, str], ...]


class MetricNamer:
    """Serves one poll, and remembers the names that it has made."""

    def __init__(self, wanted: Collection[str], naming: Collection[str]) -> None:
        self.extras = extra_columns(wanted)
        self._entity_tags = {name.removeprefix("tags.") for name in naming or ["host"] if name not in _MEASUREMENT}
        self._names: dict[object, tuple[str, ...]] = {}

    def series(self, measurement: str, tags: Mapping[str, str]) -> Series:
        # Line protocol cannot write an empty tag, so it counts as absent in JSON too.
        labels = sorted([tag for tag in tags.items() if tag[1] and tag[0] not in self._entity_tags])
        return Series(measurement, tags, tuple(labels))

    def rows(self, series: Series, fields: Mapping[str, Any], time: Time) -> Rows:
        """Each field is a number, a boolean, text or None."""
        texts = [_look_up(name, series, fields) for name in self.extras] if self.extras else ()
        host = series.tags.get("host") or None
        if not are_numbers(fields.values()):
            fields = {key: value for key, value in fields.items() if isinstance(value, float | bool)}
        if not fields and any(text is not None for text in texts):
            return time, host, None, NO_READING, NO_VALUE, texts
        shape = (series.measurement, series.labels, *fields)
        if (names := self._names.get(shape)) is None:
            names = self._names[shape] = _reading_names(series, fields)
        return time, host, None, names, fields.values(), texts


def _reading_names(series: Series, fields: Collection[str]) -> tuple[str, ...]:
    labels = ",".join(f"{key.translate(_ESCAPES)}={value.translate(_ESCAPES)}" for key, value in series.labels)
    start, end = series.measurement.translate(_MEASUREMENT_ESCAPES), labels and f"{{{labels}}}"
    return tuple(checked_name(f"{start}.{field.translate(_ESCAPES)}{end}") for field in fields)


def _look_up(name: str, series: Series, fields: Mapping[str, object]) -> str | None:
    if name in _MEASUREMENT:
        return series.measurement
    if name.startswith("fields."):
        return as_text(fields.get(name.removeprefix("fields.")))
    if name.startswith("tags."):
        return series.tags.get(name.removeprefix("tags.")) or None
    return series.tags.get(name) or as_text(fields.get(name))
