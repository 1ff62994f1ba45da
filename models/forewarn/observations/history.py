"""A folder of history: observations in the plain form, as Parquet files that each hold part of one UTC day.

A daemon's file is named for its day and for the snapshots that it covers, as in 2026-01-31.000007-000012.parquet. One
whose range lies inside another's has been compacted and is about to go. An imported file has a word for its range.
"""

import re
from collections.abc import Iterable
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from forewarn.durations import DAY
from forewarn.errors import InputError
from forewarn.observations.batch import NO_EVENT, Batch
from forewarn.observations.columns import Layout, decode_table

FORMAT = 1
PLAIN_FIELDS = ("time", "entity", "event")

# What retention leaves of a day. It shows only the time before onsets, so learning from it would mislead.
BEFORE_ONSETS = "before-onsets"

_FORMAT_KEY = b"forewarn.history"
_NAME = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})\.(?:([0-9]+)-([0-9]+)|[a-z]+-[0-9a-f]+)\.parquet")
_EPOCH = date(1970, 1, 1)
_ATTEMPTS = 5


class DamagedPart(InputError):
    pass


class Part(NamedTuple):
    """`day` counts from the epoch. `first` and `last` are 0 for an imported file."""

    day: int
    first: int
    last: int
    path: Path

    @property
    def end(self) -> int:
        return (self.day + 1) * DAY


def part_path(folder: Path, day: int, label: str) -> Path:
    return folder / f"{_EPOCH + timedelta(day)}.{label}.parquet"


def list_parts(folder: Path) -> tuple[list[Part], list[Part]]:
    """The files that count, in order of day, and those that have been compacted."""
    found = ((_NAME.fullmatch(path.name), path) for path in (folder.iterdir() if folder.is_dir() else ()))
    parts = [
        Part((date.fromisoformat(name[1]) - _EPOCH).days, int(name[2] or 0), int(name[3] or 0), path)
        for name, path in found
        if name
    ]
    current, compacted = list[Part](), list[Part]()
    for part in sorted(parts, key=lambda part: (part.day, part.first, -part.last, part.path)):
        is_inside = part.first and current and current[-1].day == part.day and part.last <= current[-1].last
        (compacted if is_inside else current).append(part)
    return current, compacted


def schema_with(readings: Iterable[str]) -> pa.Schema:
    fields = zip(PLAIN_FIELDS, (pa.timestamp("us", "UTC"), pa.string(), pa.string()), strict=True)
    return pa.schema([*fields, *((name, pa.float64()) for name in sorted(readings))], {_FORMAT_KEY: str(FORMAT)})


def table_of(batch: Batch) -> pa.Table:
    event = pa.array(batch.events, pa.string()).take(pa.array(batch.event, mask=batch.event == NO_EVENT))
    # Arrow keeps names that start with two underscores for itself.
    readings = {
        name: values
        for name, values in sorted(batch.readings.items())
        if name not in PLAIN_FIELDS and not name.startswith("__")
    }
    columns = [pa.array(values, mask=np.isnan(values)) for values in readings.values()]
    entity = pa.array(batch.entities, pa.string()).take(batch.entity)
    return pa.table([batch.time, entity, event, *columns], schema=schema_with(readings))


def read_part(path: Path, readings: Iterable[str] | None = None) -> Batch:
    """With those readings, or with all."""
    from pyarrow.parquet import ParquetFile  # Slow to import, and most runs do not need it.

    try:
        with ParquetFile(path) as file:
            schema = file.schema_arrow
            names = schema.names[3:] if readings is None else [name for name in readings if name in schema.names[3:]]
            if (version := (schema.metadata or {}).get(_FORMAT_KEY, b"?").decode()) != str(FORMAT):
                raise InputError(f"{path}: this is history of format {version}, and this forewarn reads {FORMAT}.")
            return decode_table(file.read([*PLAIN_FIELDS, *names]), Layout(readings=tuple(names))).batch
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise DamagedPart(f"{path}: the file is damaged: {error}. Move it out of the folder.") from None


def read_history(folder: Path, readings: Iterable[str] | None) -> Batch:
    """A running daemon may compact files meanwhile, so this starts again if any goes."""
    for _ in range(_ATTEMPTS):
        parts = list_parts(folder)[0]
        if not parts:
            raise InputError(f"{folder} is a folder with no history in it. Name a daemon's `history` folder, or files.")
        try:
            if parts == list_parts(folder)[0]:
                return Batch.concatenate([read_part(part.path, readings) for part in parts])
        except FileNotFoundError:
            continue
    raise InputError(f"{folder} keeps changing while it is read. Try again, or read a copy.")
