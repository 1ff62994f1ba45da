"""Keep history in few files, with the same columns in each, and within its limits of age and size.

Every new file is complete before the ones that it replaces go, so a crash at any point loses nothing.
"""

import logging
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from forewarn.durations import DAY
from forewarn.moments import Moments
from forewarn.observations.batch import Batch
from forewarn.observations.history import BEFORE_ONSETS, Part, list_parts, part_path, read_part, table_of
from forewarn.patterns.model import Model
from forewarn.patterns.whole_log import is_event
from forewarnd.config import History
from forewarnd.durable import sync_folder
from forewarnd.history.recorder import Recorder
from forewarnd.history.writing import write_tables

_LARGEST_FILE = 256 << 20
_FILES_TO_MERGE = 8
_WIDENED_AT_ONCE = 64 << 20
_HORIZONS_KEPT = 10

_log = logging.getLogger(__name__)


class Upkeep:
    """`size` is in bytes, as of the last `run`."""

    def __init__(self, recorder: Recorder, settings: History) -> None:
        self.size = self.damaged = 0
        self._recorder, self._settings = recorder, settings
        self._columns: dict[Path, frozenset[str]] = {}
        self._has_warned = False

    def run(self, model: Model, targets: Sequence[str]) -> None:
        """`targets` are the events whose look-back must stay, and `model` says what they stand for."""
        for part in list_parts(self._recorder.folder)[1]:
            part.path.unlink()
        parts = self._recorder.parts()
        for part in parts:
            if part.path not in self._columns:
                self._inspect(part)
        parts = self._recorder.parts()
        self._columns = {part.path: self._columns[part.path] for part in parts if part.path in self._columns}
        readings = self._recorder.readings = self._recorder.readings.union(*self._columns.values())
        for day, own in groupby(parts, lambda part: part.day):
            self._compact([part for part in own if part.first], readings, is_over=day < parts[-1].day)
        self._widen(readings)
        self._retain(model, targets)

    def _inspect(self, part: Part) -> None:
        """A damaged file is set aside, under a name that no reader takes up."""
        try:
            self._columns[part.path] = frozenset(parquet.read_schema(part.path).names[3:])
        except pa.ArrowException as error:
            self.damaged += 1
            aside = part.path.replace(part.path.with_name(f"_{part.path.name}.damaged"))
            _log.error("a file of history is damaged, and was set aside", extra={"file": aside, "cause": str(error)})

    def _compact(self, parts: list[Part], readings: frozenset[str], is_over: bool) -> None:
        """Merge the latest files, back to one so large that rewriting it for their sake would be waste."""
        merged: list[Part] = []
        total, ratio = 0, _FILES_TO_MERGE if is_over else 2
        for part in parts[::-1] if len(parts) > 1 else ():
            size = part.path.stat().st_size
            if merged and (size > ratio * total or size + total > _LARGEST_FILE):
                break
            merged, total = [part, *merged], total + size
        if len(merged) >= (2 if is_over else _FILES_TO_MERGE):
            path = part_path(self._recorder.folder, parts[0].day, f"{merged[0].first:06}-{merged[-1].last:06}")
            write_tables(path, _tables_in(merged), readings)
            sync_folder(path.parent)
            for part in merged:
                part.path.unlink()

    def _widen(self, readings: frozenset[str]) -> None:
        """pandas and DuckDB take a folder's columns from its first file, so each gets those that came later."""
        written = 0
        for part in self._recorder.parts():
            if written < _WIDENED_AT_ONCE and self._columns.get(part.path, readings) != readings:
                write_tables(part.path, _tables_in([part]), readings)
                self._columns[part.path], written = readings, written + part.path.stat().st_size

    def _retain(self, model: Model, targets: Sequence[str]) -> None:
        parts, kept = self._recorder.parts(), self._recorder.folder / BEFORE_ONSETS
        self.size = sum(part.path.stat().st_size for part in (*parts, *list_parts(kept)[0]))
        horizon = max((target.horizon for target in model.targets), default=DAY)
        look_back = self._settings.look_back or max(model.longest_span + horizon, _HORIZONS_KEPT * horizon)
        for day, of_the_day in groupby(parts, lambda part: part.day):
            own, age = list(of_the_day), (parts[-1].day - day - 1) * DAY
            # An onset may yet come that looks back to a day as recent as this.
            if age < look_back * bool(targets) or (age < self._settings.keep and self.size <= self._settings.max_size):
                break
            for part in own:
                if targets and len(rows := _before_onsets(part, parts, model, targets, look_back)):
                    kept.mkdir(exist_ok=True)
                    write_tables(kept / part.path.name, [table_of(rows)], self._recorder.readings)
                    sync_folder(kept)
                    self.size += (kept / part.path.name).stat().st_size
            for part in own:
                self.size -= part.path.stat().st_size
                part.path.unlink()
        if self.size > self._settings.max_size and not self._has_warned:
            _log.warning("history is over `max_size`, and all that is left is recent or comes before an onset")
        self._has_warned = self.size > self._settings.max_size


def _before_onsets(part: Part, parts: Sequence[Part], model: Model, targets: Sequence[str], look_back: int) -> Batch:
    """The part's rows that one of the targets follows within the look-back, on their entity."""
    rows = read_part(part.path)
    later = (read_part(each.path, ()) for each in parts if part.day <= each.day <= (part.end + look_back) // DAY)
    marks = [batch[is_event(batch, target, model)] for batch in later for target in targets]
    both = Batch.concatenate([rows, *marks])
    order = np.lexsort((rows.time, both.entity[: len(rows)]))
    own, events = (
        Moments(both.entity[order], both.time[order]),
        Moments.ordered(both.entity[len(rows) :], both.time[len(rows) :]),
    )
    return rows[order[events.first_from(own) - own.time <= look_back]].in_time_order()


def _tables_in(parts: Sequence[Part]) -> Iterator[pa.Table]:
    for part in parts:
        with parquet.ParquetFile(part.path) as file:
            yield from map(file.read_row_group, range(file.num_row_groups))
