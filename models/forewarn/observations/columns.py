"""From Arrow columns to a batch. Every reader ends here, so names, times and readings mean the same in all of them."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forewarn.arrays import Floats, Ints
from forewarn.errors import InputError, listed, quoted
from forewarn.limits import MAX_FOUND_READINGS, MAX_NAME_BYTES
from forewarn.observations.batch import NO_EVENT, Batch
from forewarn.observations.cells import Rejection
from forewarn.observations.times import parse_times
from forewarn.threads import on_all_cores

SOLE_ENTITY = "plant"

_MISSING_MARKS = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_NUMBER = r"(?i)^[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|infinity)$"
_LONGEST_OFFERED = 200
_CELLS_TO_JUDGE = 2_000
_CELLS_FOR_THREADS = 1_000_000

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layout:
    """Where a source keeps each part of an observation. A field left None has its plain name, and may be absent.

    With `finds_readings`, an input offers its other fields as `readings` that are `optional`: those of numbers are
    kept. Text in an optional reading rules the reading out or, if the layout `forgives`, is a missing value.
    """

    time: str = "time"
    entity: str | None = None
    event: str | None = None
    readings: tuple[str, ...] = ()
    timezone: str = "UTC"
    finds_readings: bool = False
    optional: frozenset[str] = frozenset()
    forgives: bool = False

    @property
    def fields(self) -> tuple[str, ...]:
        return (self.time, self.entity or "entity", self.event or "event", *self.readings)

    def offered(self, header: Iterable[str]) -> "Layout":
        if not self.finds_readings:
            return self
        taken = {"", "time", "entity", "event", *(field.casefold() for field in self.fields)}
        counts = Counter(name.strip() for name in header if name.isprintable() and len(name) <= _LONGEST_OFFERED)
        new = [name for name in counts if counts[name] == 1 and name.casefold() not in taken][:MAX_FOUND_READINGS]
        return replace(self, readings=(*self.readings, *new), optional=self.optional.union(new))

    def find_columns(self, header: Sequence[str]) -> list[int | None]:
        """The place of each of `fields` in a header. Case and padding matter only to tell two columns apart."""
        places = []
        for field in self.fields:
            found = [place for place, name in enumerate(header) if name == field] or [
                place for place, name in enumerate(header) if name.strip().casefold() == field.casefold()
            ]
            if len(found) > 1:
                raise InputError(f"{len(found)} columns are named {quoted(field)}. Rename all but one.")
            places.append(found[0] if found else None)
        for part, place in zip(("time", "entity", "event"), places, strict=False):
            if place is None and getattr(self, part):
                raise InputError(
                    f"no column is named {quoted(getattr(self, part))}. The columns are {listed(header)}. "
                    f"Name the {part} column with --{part}, or under `fields` in a configuration."
                )
        return places


class Decoded(NamedTuple):
    """The rows that could be read, the place of each in the input, and by place what is wrong with the others."""

    batch: Batch
    places: Ints
    rejections: dict[int, Rejection]

    @classmethod
    def concatenate(cls, parts: Sequence["Decoded"]) -> "Decoded":
        places = np.concatenate([np.empty(0, np.int64), *(part.places for part in parts)])
        rejections = {place: why for part in parts for place, why in part.rejections.items()}
        return cls(Batch.concatenate([part.batch for part in parts]), places, rejections)

    def placed_at(self, places: Ints) -> "Decoded":
        """Renumber a part of an input whose rows came from `places` in the whole."""
        return Decoded(self.batch, places[self.places], {int(places[row]): why for row, why in self.rejections.items()})


def decode_columns(columns: Sequence[pa.Array | pa.ChunkedArray | None], layout: Layout) -> Decoded:
    """Read the columns that hold `layout.fields`; None stands for one that is absent."""
    times, entities, events = (
        column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column for column in columns[:3]
    )
    time, faults = parse_times(times, layout.timezone)
    rejections = {row: Rejection("time", message) for row, message in faults.items()}
    entity, entity_names = np.zeros(len(time), np.int64), [SOLE_ENTITY]
    event, event_names = np.full(len(time), NO_EVENT), list[str]()
    if entities is not None:
        entity, entity_names = _encode_names(entities, rejections)
        for row in np.flatnonzero(entity < 0).tolist():
            rejections.setdefault(row, Rejection("entity", f"the entity ({quoted(layout.fields[1])}) is missing."))
    if events is not None:
        event, event_names = _encode_names(events, rejections)
    present = [(name, column) for name, column in zip(layout.readings, columns[3:], strict=True) if column is not None]
    present = [(name, column) for name, column in present if name not in layout.optional or _holds_numbers(column)]
    readings, apply = {}, on_all_cores if len(time) * len(present) > _CELLS_FOR_THREADS else map
    for (name, _), (values, faulty) in zip(present, list(apply(_parse_reading, present)), strict=True):
        readings[name] = values
        if name not in layout.optional:
            rejections = faulty | rejections
        elif faulty and not layout.forgives:
            fault = first_fault(faulty)[1].partition(" such as")[0]
            _log.warning(f"{fault}, so that column is not used. --reading shows where.")
            del readings[name]
    batch, places = Batch(time, entity, event, entity_names, event_names, readings), np.arange(len(time))
    if rejections:
        places = np.delete(places, list(rejections))
        batch = batch[places]
    return Decoded(batch, places, rejections)


def decode_table(table: pa.Table, layout: Layout) -> Decoded:
    layout = layout.offered(table.column_names)
    try:
        places = layout.find_columns(table.column_names)
        return decode_columns([None if place is None else table.column(place) for place in places], layout)
    except pa.ArrowException as error:
        raise InputError(f"a column has a type that cannot be read as a time, name or number: {error}") from None


def first_fault(rejections: Mapping[int, Rejection]) -> tuple[int, str]:
    """The place of the first rejection, and a message that also counts the others."""
    place = min(rejections)
    more = f" {len(rejections) - 1:,} later rows cannot be read either." if len(rejections) > 1 else ""
    return place, rejections[place].message + more


def _encode_names(column: pa.Array, rejections: dict[int, Rejection]) -> tuple[Ints, list[str]]:
    """An empty or missing name gets NO_EVENT."""
    encoded = pc.dictionary_encode(column.cast(pa.string()), null_encoding="encode")
    codes = encoded.indices.to_numpy().astype(np.int64)
    names = encoded.dictionary.to_pylist()
    sizes = pc.binary_length(encoded.dictionary).to_numpy(zero_copy_only=False)
    usable = (sizes > 0) & (sizes <= MAX_NAME_BYTES)
    if usable.all():
        return codes, names
    for row in np.flatnonzero((sizes > MAX_NAME_BYTES)[codes]).tolist():
        rejections[row] = Rejection("limit", f"the name {quoted(names[codes[row]])} is longer than the limit of 1 KiB.")
    recoded = np.where(usable, np.cumsum(usable) - 1, NO_EVENT)
    return recoded[codes], [name for name, kept in zip(names, usable, strict=True) if kept]


def _holds_numbers(column: pa.Array | pa.ChunkedArray) -> bool:
    """Most cells decide, so that one typing error is reported and does not silently hide a sensor."""
    if isinstance(column, pa.ChunkedArray):
        # Joining a large column costs as much as reading it.
        return any(map(_holds_numbers, column.chunks[:1])) or _holds_numbers(column.combine_chunks())
    cells = column.drop_null()
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
        return len(cells) > 0 and any(is_kind(column.type) for is_kind in kinds)
    sample = _filled(cells[:: len(cells) // _CELLS_TO_JUDGE + 1]).drop_null()
    sample = sample if len(sample) else _filled(cells).drop_null()
    return bool(2 * pc.match_substring_regex(sample, _NUMBER).true_count > len(sample))


def _filled(texts: pa.Array) -> pa.Array:
    """Trimmed, with null for each way of writing that there is no value."""
    texts = pc.utf8_trim_whitespace(texts.cast(pa.string()))
    return pc.if_else(pc.is_in(pc.utf8_lower(texts), pa.array(_MISSING_MARKS)), None, texts)


def _parse_reading(named: tuple[str, pa.Array | pa.ChunkedArray]) -> tuple[Floats, dict[int, Rejection]]:
    (name, column), rejections = named, dict[int, Rejection]()
    try:
        numbers = column.cast(pa.float64(), safe=False)
    except pa.ArrowNotImplementedError:
        raise InputError(f"{quoted(name)} is a column of {column.type}, not of numbers.") from None
    except pa.ArrowInvalid:
        texts = _filled(column)
        is_number = pc.match_substring_regex(texts, _NUMBER)
        for row in pc.indices_nonzero(pc.invert(is_number)).to_pylist():
            message = f"{quoted(column[row].as_py())} in {quoted(name)} is not a number such as 1234.5."
            rejections[row] = Rejection("reading", message)
        numbers = pc.if_else(is_number, texts, None).cast(pa.float64())
    values = numbers.to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, math.nan), rejections
