"""The daemon's own part of history, which is exact through crashes because it moves in step with the snapshot.

Invariants:
- Each observation taken is either in a file whose number is at most `committed`, or in `unsaved`.
- Files numbered `committed` + 1 belong to an unfinished snapshot. A restart drops them and reads their rows again.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from forewarn.arrays import State
from forewarn.durations import NEVER
from forewarn.observations.batch import Batch
from forewarn.observations.history import Part, list_parts, part_path, read_part, table_of
from forewarnd.durable import sync_folder
from forewarnd.history.writing import by_day, not_in, write_tables


class Recorder:
    """`readings` are the columns that every file is to have. `copies`, while it is a list, also gets each batch."""

    def __init__(self, folder: Path, state: State | None) -> None:
        self.folder = folder
        self.unsaved: list[Batch] = []
        self.unsaved_cells = 0
        self.copies: list[Batch] | None = None
        self.readings: frozenset[str] = frozenset()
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
        # After an import, or under a snapshot that is older than history, the source may bring what is here already.
        known = [part for part in parts if not (is_in_step and part.first)]
        ends = [int(read_part(part.path, ()).time.max()) for part in known if part.day == known[-1].day]
        self._may_repeat_until: int = max((state["may_repeat_until"] if state else NEVER, *ends))

    def add(self, batch: Batch) -> None:
        if len(batch):
            self.unsaved.append(batch)
            self.unsaved_cells += _cells(batch)
            if self.copies is not None:
                self.copies.append(batch)

    def state(self) -> State:
        """As it will be once the batches now in `unsaved` are written."""
        return {"committed": self.committed + bool(self.unsaved), "may_repeat_until": self._may_repeat_until}

    def write(self, batches: Sequence[Batch]) -> None:
        """Another try, with the same batches and more, replaces these files."""
        number = self.committed + 1
        for day, rows in by_day(Batch.concatenate(batches)) if batches else ():
            if rows.time[0] <= self._may_repeat_until:
                known = not_in(
                    rows[rows.time <= self._may_repeat_until], [part for part in self.parts() if part.day == day]
                )
                rows = Batch.concatenate([known, rows[rows.time > self._may_repeat_until]])
            if len(rows):
                table = table_of(rows)
                self.readings = self.readings.union(table.column_names[3:])
                write_tables(part_path(self.folder, day, f"{number:06}-{number:06}"), [table], self.readings)
        if batches:
            sync_folder(self.folder)

    def commit(self, batches: Sequence[Batch]) -> None:
        """The snapshot that goes with `write` is complete."""
        self.committed += bool(batches)
        self.unsaved_cells -= sum(map(_cells, batches))
        del self.unsaved[: len(batches)]

    def parts(self) -> list[Part]:
        return [part for part in list_parts(self.folder)[0] if part.last <= self.committed]


def days_of(parts: Sequence[Part], unsaved: Sequence[Batch], readings: Sequence[str], since: int) -> Iterator[Batch]:
    """Everything from `since` on, a day at a time."""
    in_memory = dict(by_day(Batch.concatenate(unsaved)))
    for day in sorted({*in_memory, *(part.day for part in parts if part.end > since)}):
        stored = [read_part(part.path, readings) for part in parts if part.day == day]
        rows = Batch.concatenate([*stored, *([in_memory[day]] if day in in_memory else [])])
        yield rows[rows.time >= since]


def _cells(batch: Batch) -> int:
    return len(batch) * (3 + len(batch.readings))
