"""A file as the source: followed line by line, or read whole if it is Parquet or gzipped."""

import asyncio

import numpy as np

from forewarn.arrays import State
from forewarn.errors import InputError
from forewarn.observations.columns import Decoded, Layout
from forewarn.observations.csv_text import decode_csv_lines, find_header
from forewarn.observations.files import check_is_utf8, decode_file
from forewarn.observations.json_records import decode_json
from forewarnd.config import FileInput
from forewarnd.sources.base import Poll, Source
from forewarnd.sources.tail import Tail

_PARTITION = "file"
_SECONDS_BETWEEN_LOOKS = 0.1
_ROWS_IN_A_POLL = 50_000


def file_source(settings: FileInput, layout: Layout, position: State) -> Source:
    if settings.path.suffix.lower() not in (".gz", ".parquet"):
        return FollowedFile(settings, layout, position)
    if settings.follow:
        raise InputError(f"{settings.path}: a Parquet or gzipped file cannot be followed. Add `follow: false`.")
    return WholeFile(settings, layout, position)


class FollowedFile(Source):
    """JSON Lines, or CSV if the file's name says so."""

    def __init__(self, settings: FileInput, layout: Layout, position: State) -> None:
        self._settings, self.layout = settings, layout
        self._tail = Tail(settings.path, position.get("tail", {}))
        self._is_csv = settings.path.suffix.lower() in (".csv", ".tsv")
        self._header_text: str = position.get("header", "")
        self._has_nothing = False

    async def poll(self, wait: float, paused: set[str]) -> Poll:
        path, follow = self._settings.path, self._settings.follow
        if self._has_nothing:
            await asyncio.sleep(min(wait, _SECONDS_BETWEEN_LOOKS))
        try:
            lines, first, at_end = self._tail.read(is_complete=not follow)
        except OSError as error:
            self.problem = f"{path}: {error.strerror}"
            if not follow:
                raise InputError(f"{self.problem}.") from None
            await asyncio.sleep(wait)
            return Poll({})
        self.problem, self.gaps = None, self._tail.gaps
        self._has_nothing = at_end and not lines
        try:
            decoded = self._decode(lines, first)
        except (InputError, UnicodeDecodeError) as error:
            raise InputError(f"{path}: {error}") from None
        return Poll(
            {_PARTITION: at_end},
            decoded,
            {_PARTITION: len(lines)},
            lambda place: ({"file": str(path), "line": first + place}, lines[place]),
            finished=at_end and not follow,
        )

    def position(self) -> State:
        return {"tail": self._tail.position(), "header": self._header_text}

    async def close(self) -> None:
        self._tail.close()

    def _decode(self, lines: list[bytes], first: int) -> Decoded:
        above = 0
        if first == 1 and lines:
            check_is_utf8(lines[0])
            above = self._take_header(lines) if self._is_csv else 0
        places = [place for place in range(above, len(lines)) if lines[place].strip()]
        records = [lines[place] for place in places]
        if self._is_csv and records:
            layout = self.layout.offered(find_header(self._header_text.encode(), self.layout).names)
            decoded = decode_csv_lines(records, find_header(self._header_text.encode(), layout), layout)
        else:
            decoded = decode_json(records, self.layout)
        return decoded.placed_at(np.array(places, np.int64))

    def _take_header(self, lines: list[bytes]) -> int:
        """Return how many lines it takes. A file truncated under its writer starts without one, and keeps the last."""
        try:
            header = find_header(b"\n".join(lines), self.layout)
        except (InputError, UnicodeDecodeError):
            if self._header_text:
                return 0
            raise
        self._header_text = lines[header.lines - 1].decode()
        return header.lines


class WholeFile(Source):
    def __init__(self, settings: FileInput, layout: Layout, position: State) -> None:
        self._path = settings.path
        self._whole, self._unit = decode_file(settings.path, layout)
        self._end = max(int(self._whole.places.max(initial=0)), *self._whole.rejections, 0) + 1
        self._identity = f"{len(self._whole.batch)} rows from {self._whole.batch.time[:1].tolist()}"
        self._next: int = position["next"] if position.get("identity") == self._identity else 0
        self._order = np.argsort(self._whole.places)
        self._sorted_places = self._whole.places[self._order]
        self.problem = None

    async def poll(self, wait: float, paused: set[str]) -> Poll:
        start, end = self._next, min(self._next + _ROWS_IN_A_POLL, self._end)
        rows = self._order[slice(*np.searchsorted(self._sorted_places, [start, end]))]
        rejections = {place - start: why for place, why in self._whole.rejections.items() if start <= place < end}
        self._next = end
        return Poll(
            {_PARTITION: end == self._end},
            Decoded(self._whole.batch[rows], self._whole.places[rows] - start, rejections),
            {_PARTITION: end - start},
            lambda place: ({"file": str(self._path), self._unit: start + place}, b""),
            finished=end == self._end,
        )

    def position(self) -> State:
        return {"identity": self._identity, "next": self._next}

    async def close(self) -> None:
        pass
