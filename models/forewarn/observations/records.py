"""Records as spans of one text, so that a whole poll or file can go to Arrow without a Python object for each."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Self, overload

import numpy as np
from numpy.typing import NDArray

from forewarn.arrays import Ints
from forewarn.observations.large_text import Text
from forewarn.threads import on_all_cores

_BYTES_IN_A_SCAN = 1 << 19
_MOST_PADDING = 8
_IS_SPACE = np.isin(np.arange(256), list(b" \t\r\n"))

_Edges = tuple[NDArray[np.uint8], NDArray[np.uint8]]


def _scan(view: NDArray[np.uint8], start: int) -> tuple[Ints, NDArray[np.uint8]]:
    """The line feeds in one stretch, and the bytes around them, which are cheap to get while they are in the cache."""
    ends = np.flatnonzero(view[start : start + _BYTES_IN_A_SCAN] == ord("\n")) + start
    return ends, np.stack([view.take(ends + step, mode="clip") for step in (-2, -1, 1)])


class Records(Sequence[bytes]):
    """Between two records there is only white space. With `are_lines`, none holds a line feed.

    `first` and `last` are the bytes at the ends of each, and mean nothing for one that is empty.
    """

    def __init__(self, text: Text, starts: Ints, ends: Ints, are_lines: bool, edges: _Edges | None = None) -> None:
        self.text, self.starts, self.ends, self.are_lines = text, starts, ends, are_lines
        self._view = np.frombuffer(text or b" ", np.uint8)
        self.first, self.last = edges or (self._view.take(starts, mode="clip"), self._view.take(ends - 1, mode="clip"))

    @classmethod
    def of(cls, records: Sequence[bytes]) -> "Records":
        if isinstance(records, Records):
            return records
        sizes = np.fromiter(map(len, records), np.int64, len(records))
        ends = np.cumsum(sizes + 1) - 1
        return cls(b"\n".join(records), ends - sizes, ends, are_lines=False)

    @classmethod
    def lines_of(cls, text: Text) -> Self:
        """Without their carriage returns."""
        view, starts = np.frombuffer(text or b" ", np.uint8), range(0, len(text), _BYTES_IN_A_SCAN)
        scans = list((on_all_cores if len(starts) > 8 else map)(partial(_scan, view), starts))
        ending = view.take([[len(text) - 2], [len(text) - 1], [0]], mode="clip")
        ends = np.concatenate([*(own for own, _ in scans), [len(text)]])
        before, last, following = np.concatenate([*(around for _, around in scans), ending], axis=1)
        begins, has_return = np.concatenate([[0], ends[:-1] + 1]), last == ord("\r")
        if has_return.any():
            ends, last = np.maximum(ends - has_return, begins), np.where(has_return, before, last)
        return cls(text, begins, ends, True, (np.roll(following, 1), last))

    def trimmed(self) -> Self:
        """Without the white space around each."""
        if not len(padded := np.flatnonzero(((self.first <= 32) | (self.last <= 32)) & (self.starts < self.ends))):
            return self
        starts, ends = self.starts.copy(), self.ends.copy()
        for edges, offset, step in ((ends, -1, -1), (starts, 0, 1)):
            rows = padded
            # A round for each byte of padding. What has more than this is left to a slower reader.
            for _ in range(_MOST_PADDING):
                rows = rows[(starts[rows] < ends[rows]) & _IS_SPACE[self._view.take(edges[rows] + offset, mode="clip")]]
                edges[rows] += step
        return type(self)(self.text, starts, ends, self.are_lines)

    def some(self, rows: Ints) -> list[bytes]:
        text = self.text
        return [
            text[start:end] for start, end in zip(self.starts[rows].tolist(), self.ends[rows].tolist(), strict=True)
        ]

    def without(self, rows: Ints) -> Text:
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
