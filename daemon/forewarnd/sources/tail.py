"""Whole lines from a growing file, across rotation and restarts.

A rotated file is finished first, whether it was renamed, or copied and then truncated. Then come any rotated after it,
and then the new file. A line without its end is left until the end is written, or until its file has a successor.
"""

import contextlib
import logging
import os
from pathlib import Path
from typing import BinaryIO, NamedTuple

from forewarn.arrays import State
from forewarn.limits import MAX_RECORD_BYTES
from forewarnd.bookmark import START, Bookmark, rotated_from

_BYTES_IN_A_READ = 4 * MAX_RECORD_BYTES

_log = logging.getLogger(__name__)


class Lines(NamedTuple):
    """`first` is the number of the first line in its file, from 1."""

    lines: list[bytes]
    first: int
    at_end: bool


class Tail:
    def __init__(self, path: Path, position: State) -> None:
        self.gaps = 0
        self._path = path
        self._file: BinaryIO | None = None
        self._bookmark = Bookmark(*position.get("bookmark", START))
        self._lines_read: int = position.get("lines_read", 0)
        self._in_overlong_line: bool = position.get("in_overlong_line", False)

    def position(self) -> State:
        return {
            "bookmark": list(self._bookmark),
            "lines_read": self._lines_read,
            "in_overlong_line": self._in_overlong_line,
        }

    def read(self, is_complete: bool) -> Lines:
        """`is_complete` says that nothing more will be written."""
        if self._file is None or not self._bookmark.fits(self._file):
            self._file = self._find_again()
        # Looked for before reading, so that nothing is written to the old file between the last read and the switch.
        successor = self._successor(self._file)
        start = self._file.seek(self._bookmark.offset)
        text = self._file.read(_BYTES_IN_A_READ)
        if not self._bookmark.fits(self._file):
            return Lines([], 1, at_end=False)
        at_end = len(text) < _BYTES_IN_A_READ
        # A writer that does not append leaves a hole of zeros when its file is truncated.
        *lines, rest = text.lstrip(b"\0").split(b"\n")
        is_cut = len(rest) > MAX_RECORD_BYTES or (bool(rest) and at_end and (is_complete or successor is not None))
        lines += [rest] * is_cut
        if self._in_overlong_line and lines:
            del lines[0]
            self._in_overlong_line = False
        self._in_overlong_line |= len(rest) > MAX_RECORD_BYTES
        result = Lines(lines, self._lines_read + 1, at_end and successor is None)
        self._lines_read += len(lines)
        self._bookmark = Bookmark.at(self._file, start + len(text) - len(rest) * (not is_cut))
        if at_end and successor:
            self._open(successor)
        return result

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _open(self, path: Path) -> BinaryIO:
        """Continue at the bookmark if this file has it, as a copy or a rewritten file does, or else from its start."""
        file = path.open("rb", buffering=0)
        self.close()
        self._file = file
        if not self._bookmark.fits(file):
            self._bookmark, self._lines_read, self._in_overlong_line = START, 0, False
        self._bookmark = Bookmark.at(file, self._bookmark.offset)
        return file

    def _find_again(self) -> BinaryIO:
        if found := self._bookmark.find(self._path):
            return self._open(found)
        replacement = self._open(self._path)
        self.gaps += 1
        _log.warning(
            "the file was replaced and no rotated copy is there; reading it from its start", extra={"file": self._path}
        )
        return replacement

    def _successor(self, file: BinaryIO) -> Path | None:
        """The next file with anything in it: until then, the writer may still be using the old one."""
        current = os.fstat(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            newest = self._path.stat()
            if os.path.samestat(current, newest):
                return None
            rotated = ((path.stat(), path) for path in rotated_from(self._path))
            later = [
                (found.st_mtime_ns, path)
                for found, path in rotated
                if found.st_size and found.st_mtime_ns > current.st_mtime_ns and not os.path.samestat(current, found)
            ]
            return min(later)[1] if later else self._path if newest.st_size else None
        return None
