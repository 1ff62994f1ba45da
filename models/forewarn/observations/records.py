"""Records as spans of one text, so that a whole poll or file can go to Arrow without a Python object for each."""

from collections.abc import Iterator, Sequence
from typing import Self, overload

import numpy as np

from forewarn.arrays import Ints
from forewarn.threads import on_all_cores

_BYTES_IN_A_SCAN = 1 << 20


def line_ends(text: bytes) -> Ints:
    """Where each line feed is."""
    view = np.frombuffer(text, np.uint8)

    def scan(start: int) -> Ints:
        return np.flatnonzero(view[start : start + _BYTES_IN_A_SCAN] == ord("\n")) + start

    starts = range(0, len(text), _BYTES_IN_A_SCAN)
    return np.concatenate(
        [np.empty(0, np.int64), *(on_all_cores(scan, starts) if len(starts) > 8 else map(scan, starts))]
    )


class Records(Sequence[bytes]):
    """Between two records there is only white space. With `are_lines`, none holds a line feed."""

    def __init__(self, text: bytes, starts: Ints, ends: Ints, are_lines: bool) -> None:
        self.text, self.starts, self.ends, self.are_lines = text, starts, ends, are_lines

    @classmethod
    def of(cls, records: Sequence[bytes]) -> "Records":
        if isinstance(records, Records):
            return records
        sizes = np.fromiter(map(len, records), np.int64, len(records))
        ends = np.cumsum(sizes + 1) - 1
        return cls(b"\n".join(records), ends - sizes, ends, are_lines=False)

    @classmethod
    def lines_of(cls, text: bytes) -> Self:
        ends = np.append(line_ends(text), len(text))
        return cls(text, np.append(0, ends[:-1] + 1), ends, are_lines=True)

    def trimmed(self) -> Self:
        """Without the white space around each."""
        view, starts, ends = np.frombuffer(self.text or b" ", np.uint8), self.starts.copy(), self.ends.copy()
        for edges, offset, step in ((ends, -1, -1), (starts, 0, 1)):
            rows = np.flatnonzero(view.take(edges + offset, mode="clip") <= ord(" "))
            # A round for each byte of padding. What has more than this is left to a slower reader.
            for _ in range(16):
                rows = rows[
                    (starts[rows] < ends[rows]) & np.isin(view.take(edges[rows] + offset, mode="clip"), (9, 10, 13, 32))
                ]
                if not len(rows):
                    break
                edges[rows] += step
        return type(self)(self.text, starts, ends, self.are_lines)

    def some(self, rows: Ints) -> list[bytes]:
        text = self.text
        return [
            text[start:end] for start, end in zip(self.starts[rows].tolist(), self.ends[rows].tolist(), strict=True)
        ]

    def without(self, rows: Ints) -> bytes:
        """The text of all the others."""
        view, starts, ends = memoryview(self.text), [0, *self.ends[rows].tolist()], [*self.starts[rows].tolist(), None]
        return b"".join([view[start:end] for start, end in zip(starts, ends, strict=True)]) if len(rows) else self.text

    def __len__(self) -> int:
        return len(self.starts)

    @overload
    def __getitem__(self, row: int) -> bytes: ...
    @overload
    def __getitem__(self, row: slice) -> list[bytes]: ...
    def __getitem__(self, row: int | slice) -> bytes | list[bytes]:
        return (
            self.some(np.arange(len(self))[row])
            if isinstance(row, slice)
            else self.text[self.starts[row] : self.ends[row]]
        )

    def __iter__(self) -> Iterator[bytes]:
        return iter(self[:])
