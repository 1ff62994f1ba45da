"""The daemon's own part of history, which is exact through crashes because it moves in step with the snapshot.

Invariants:
- Each observation taken is either in a file whose number is at most `committed`, or in `unsaved`.
- Files numbered `committed` + 1 belong to an unfinished snapshot. A restart drops them and reads their rows again.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from forewarn.arrays import State
from forewarn.durations import NEVER
from forewarn.limits import MAX_FOUND_READINGS
from forewarn.observations.batch import Batch
from forewarn.observations.history import Part, list_parts, part_path, table_of
from forewarnd.durable import sync_folder
from forewarnd.history.writing import by_day, not_in, read_sound, write_tables

_log = logging.getLogger(__name__)


class Recorder:
    """`readings` are the columns that every file is to have. `copies`, while it is a list, also gets each batch."""

    def __init__(self, folder: Path, state: State | None, clock: int = NEVER) -> None:
        self.folder = folder
        self.unsaved: list[Batch] = []
        self.unsaved_cells = 0
        self.copies: list[Batch] | None = None
        self.readings: frozenset[str] = frozenset()
        self._listed_at = self._imported = 0
        folder.mkdir(parents=True, exist_ok=True)
        parts = list_parts(folder)[0]
        highest = max((part.last for part in parts), default=0)
        following = state["committed"] + 1 if state else 0
        is_in_step = (
            state and highest <= following and all(part.first == part.last for part in parts if part.last == following)
        )
        for part in parts if is_in_step else ():
            if part.first == following:
                part.path.unlink()
        self.committed: int = following - 1 if is_in_step else highest
        # Under a snapshot that is older than history, the source may bring what is here already.
        newest = [] if is_in_step else [part for part in parts if part.day == parts[-1].day]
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
        """As it will be once the batches now in `unsaved` are written."""
        return {
            "committed": self.committed + bool(self.unsaved),
            "may_repeat_until": self._may_repeat_until,
            "whole_since": self.whole_since,
        }

    def write(self, batches: Sequence[Batch]) -> None:
        """Another try, with the same batches and more, replaces these files."""
        number, parts = self.committed + 1, self.parts() if batches else []
        for day, rows in by_day(Batch.concatenate(batches)) if batches else ():
            may_repeat = rows.time[0] <= self._may_repeat_until
            rows = not_in(rows, [part for part in parts if part.day == day and (may_repeat or not part.first)])
            if len(rows):
                table = table_of(rows)
                new = [name for name in table.column_names[3:] if name not in self.readings]
                room = max(MAX_FOUND_READINGS - len(self.readings), 0)
                if new[room:]:
                    _log.warning(
                        "history has its limit of readings, and leaves these out", extra={"readings": new[room:][:10]}
                    )
                table, self.readings = table.drop_columns(new[room:]), self.readings.union(new[:room])
                write_tables(part_path(self.folder, day, f"{number:06}-{number:06}"), [table], self.readings)
        if batches:
            sync_folder(self.folder)

    def commit(self, batches: Sequence[Batch]) -> None:
        """The snapshot that goes with `write` is complete."""
        self.committed += bool(batches)
        self.unsaved_cells -= sum(map(_cells, batches))
        del self.unsaved[: len(batches)]

    def extent(self) -> list[int]:
        """Changes whenever history has more, whether from the stream or from an import."""
        # An idle daemon asks twice a second, and the folder may have thousands of files.
        if (changed := self.folder.stat().st_mtime_ns) != self._listed_at or time.time_ns() - changed < 10**9:
            self._listed_at, self._imported = changed, sum(1 for _ in self.folder.glob("*.import-*.parquet"))
        return [self.committed, self._imported]

    def parts(self) -> list[Part]:
        return [part for part in list_parts(self.folder)[0] if part.last <= self.committed]


def days_of(parts: Sequence[Part], unsaved: Sequence[Batch], readings: Sequence[str], since: int) -> Iterator[Batch]:
    """Everything from `since` on, a day at a time."""
    in_memory = dict(by_day(Batch.concatenate(unsaved)))
    for day in sorted({*in_memory, *(part.day for part in parts if part.end > since)}):
        stored = read_sound([part for part in parts if part.day == day], readings)
        rows = Batch.concatenate([*stored, *([in_memory[day]] if day in in_memory else [])])
        yield rows[rows.time >= since]


def _cells(batch: Batch) -> int:
    return len(batch) * (3 + len(batch.readings))
