"""A shard's own part of history, which is exact through crashes because its files are born inside a snapshot.

Invariants:
- Each observation taken is either in `unsaved`, or in a file whose number is at most `committed`.
- Such a file is in the folder, or else in `unpublished` and so in every snapshot. The folder has no other.
"""

import asyncio
import io
import logging
from collections.abc import Container, Iterator, Mapping, Sequence

import numpy as np

from forewarn.arrays import State
from forewarn.durations import NEVER
from forewarn.limits import MAX_FOUND_READINGS
from forewarn.observations.batch import Batch
from forewarn.observations.history import Part, list_parts, part_name, range_label, span_of, table_of
from forewarnd.history.writing import by_day, not_in, read_sound, write_tables
from forewarnd.store.storage import Storage

_log = logging.getLogger(__name__)


class Recorder:
    """`readings` are the columns that every file is to have. `copies`, while it is a list, also gets each batch."""

    def __init__(self, folder: Storage, state: State | None, clock: int = NEVER, shard: int = 0) -> None:
        self.folder, self._shard = folder, shard
        self.unsaved: list[Batch] = []
        self.unsaved_cells = 0
        self.copies: list[Batch] | None = None
        self.readings: frozenset[str] = frozenset()
        # Held while rows move from memory to the folder.
        self.moving = asyncio.Lock()
        parts = self.parts()
        saved = state["committed"] if state else 0
        self.committed: int = max((saved, *(part.last for part in parts)))
        files = state.get("files", ()) if state else ()
        self.unpublished: dict[str, bytes] = {name: content for name, content in files if not _is_among(name, parts)}
        # Under a snapshot that is older than history, the source may bring what is here already.
        newest = [] if state and saved == self.committed else [part for part in parts if part.day == parts[-1].day]
        ends = (int(batch.time.max()) for batch in read_sound(newest, ()))
        self._may_repeat_until: int = max((state["may_repeat_until"] if state else NEVER, *ends))
        # A daemon that has run without history has left a gap in it, which must not pass for a quiet plant.
        self.whole_since: int = state["whole_since"] if state else clock

    def add(self, batch: Batch) -> None:
        if len(batch):
            self.unsaved.append(batch)
            self.unsaved_cells += _cells(batch)
            if self.copies is not None:
                self.copies.append(batch)

    def state(self) -> State:
        """As it will be once the batches now in `unsaved` are among its `files`."""
        return {
            "committed": self.committed + bool(self.unsaved),
            "may_repeat_until": self._may_repeat_until,
            "whole_since": self.whole_since,
            "files": list(self.unpublished.items()),
        }

    def encode(self, batches: Sequence[Batch]) -> dict[str, bytes]:
        """The files for the next snapshot, by name."""
        days, files = list(by_day(Batch.concatenate(batches))), {}
        parts = self.parts(days[0][0]) if days else []
        for day, rows in days:
            may_repeat = rows.time[0] <= self._may_repeat_until
            rows = not_in(rows, [part for part in parts if part.day == day and (may_repeat or not part.first)])
            if len(rows):
                label = range_label(self._shard, self.committed + 1, self.committed + 1)
                files[part_name(day, label)] = self._as_file(rows)
        return files

    def commit(self, batches: Sequence[Batch], files: Mapping[str, bytes]) -> None:
        """The snapshot that holds these files is complete."""
        self.committed += bool(batches)
        self.unsaved_cells -= sum(map(_cells, batches))
        del self.unsaved[: len(batches)]
        self.unpublished |= files

    def publish(self) -> None:
        """In order, so that compaction never spans a file that is still to come. Doing it twice does no harm."""
        for name, content in list(self.unpublished.items()):
            self.folder.write(name, content)
            del self.unpublished[name]

    def parts(self, first_day: int | None = None) -> list[Part]:
        """Its own, and those that were imported."""
        return [part for part in list_parts(self.folder, first_day)[0] if part.shard == self._shard or not part.first]

    def _as_file(self, rows: Batch) -> bytes:
        table = table_of(rows)
        new = [name for name in table.column_names[3:] if name not in self.readings]
        room = max(MAX_FOUND_READINGS - len(self.readings), 0)
        if new[room:]:
            _log.warning("history has its limit of readings, and leaves these out", extra={"readings": new[room:][:10]})
        self.readings = readings = self.readings.union(new[:room])
        write_tables(file := io.BytesIO(), [table.drop_columns(new[room:])], readings)
        return file.getvalue()


def days_of(
    parts: Sequence[Part], unsaved: Sequence[Batch], readings: Sequence[str], since: int, own: Container[str] | None
) -> Iterator[Batch]:
    """Everything from `since` on, a day at a time. Only the `own` entities, if they are given."""
    in_memory = dict(by_day(Batch.concatenate(unsaved)))
    for day in sorted({*in_memory, *(part.day for part in parts if part.end > since)}):
        stored = read_sound([part for part in parts if part.day == day], readings)
        if own is not None:
            stored = (each[np.array([name in own for name in each.entities], np.bool_)[each.entity]] for each in stored)
        rows = Batch.concatenate([*stored, *([in_memory[day]] if day in in_memory else [])])
        yield rows[rows.time >= since]


def _is_among(name: str, parts: Sequence[Part]) -> bool:
    day, _, number, _ = span_of(name) or (0, 0, 0, 0)
    return any(part.day == day and part.first <= number <= part.last for part in parts)


def _cells(batch: Batch) -> int:
    return len(batch) * (3 + len(batch.readings))
