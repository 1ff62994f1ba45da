"""What the verbs accept as observations, models and times."""

import logging
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from os import PathLike
from typing import Any, TypeAlias, TypedDict, cast

import numpy as np
import pandas as pd

from forewarn.durations import parse_duration
from forewarn.errors import InputError, listed, quoted, suggestion
from forewarn.folder import Folder
from forewarn.observations.batch import Batch
from forewarn.observations.columns import SOLE_ENTITY, Layout
from forewarn.observations.files import read_files
from forewarn.observations.frames import read_frame
from forewarn.observations.times import parse_time
from forewarn.patterns.model import Model
from forewarn.schema import check_timezone

File: TypeAlias = str | PathLike[str]
Data: TypeAlias = pd.DataFrame | File | Sequence[File | Folder]
Span: TypeAlias = str | timedelta
Time: TypeAlias = str | datetime | float

_log = logging.getLogger(__name__)


class Columns(TypedDict, total=False):
    """The names of columns that differ from the plain form, and the zone of times that have none."""

    time: str | None
    entity: str | None
    event: str | None
    timezone: str | None


def read(data: Data, columns: Columns, model: Model) -> Batch:
    """A log of events, with the readings that the model uses."""
    log = _read(data, columns, model, model.readings)
    return log if model.signals and log.readings else with_events(log)


def read_with_readings(data: Data, columns: Columns, model: Model, readings: Sequence[str] | None) -> Batch:
    """With those readings or, given None, with every column of numbers."""
    names = None if readings is None else list(map(str, [readings] if isinstance(readings, str) else readings))
    log = _read(data, columns, model, names and list(dict.fromkeys(names)))
    for name in names or ():
        if name not in log.readings or np.isnan(log.readings[name]).all():
            known = _read(data, columns, model, None).readings
            raise InputError(f"The input has no reading {quoted(name)}. {suggestion(name, known)}")
    if names is None and log.readings:
        _log.info(f"Readings: {listed(log.readings)}. To use fewer, name them (--reading).")
    return log


def with_events(log: Batch) -> Batch:
    if len(log) and not log.events:
        raise InputError("No row has an event. If the column is not named 'event', give its name (--event).")
    return log


def _read(data: Data, columns: Columns, model: Model, readings: Sequence[str] | None) -> Batch:
    if unknown := columns.keys() - Columns.__annotations__:
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    fields = columns.get("time") or "time", columns.get("entity"), columns.get("event")
    layout = Layout(*fields, tuple(readings or ()), zone_of(columns, model), finds_readings=readings is None)
    if isinstance(data, pd.DataFrame):
        log = read_frame(data, layout)
    else:
        log = read_files([data] if isinstance(data, str | PathLike) else data, layout)
    if SOLE_ENTITY in log.entities[:1] and len(log.entities) == 1 and not layout.entity:
        _log.warning(
            f"All rows are one entity, {SOLE_ENTITY!r}. If a column tells machines apart, give its name (--entity)."
        )
    return log


def split_options(options: Mapping[str, Any]) -> tuple[Columns, dict[str, Any]]:
    """The keywords that are about columns, and the others."""
    others = dict(options)
    return cast(Columns, {key: others.pop(key, None) for key in Columns.__annotations__}), others


def known_event(log: Batch, given: object, model: Model) -> str:
    # Names are text, even where a DataFrame holds them as numbers.
    name = str(given)
    if not model.events_of(name, log.events):
        raise InputError(f"The input has no event {quoted(name)}. {suggestion(name, log.events)}")
    return name


def known_ends(log: Batch, ends: Mapping[str, str]) -> dict[str, str]:
    known = {known_event(log, event, Model()): str(label) for event, label in ends.items()}
    if len(set(known.values())) < 2:
        raise InputError(
            "Runs need ends with at least two labels, such as --end batch.good=good --end batch.scrap=bad."
        )
    return known


def span_of(given: Span | None) -> int | None:
    return None if given is None else parse_duration(given)


def zone_of(columns: Columns, model: Model) -> str:
    return check_timezone(columns.get("timezone") or model.timezone)


def time_of(given: Time | None, columns: Columns, model: Model) -> int | None:
    return None if given is None else parse_time(given, zone_of(columns, model))
