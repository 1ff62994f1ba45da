"""Records that were not processed, each with its position and the reason."""

import json
import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

from forewarn.arrays import State
from forewarn.limits import MAX_RECORD_BYTES
from forewarn.observations.columns import Rejection

REASONS = ("syntax", "time", "entity", "event", "reading", "limit", "future")

_LARGEST_FILE = 256 << 20
_SECONDS_BETWEEN_WARNINGS = 10

_log = logging.getLogger(__name__)


class Quarantine:
    """A JSON Lines file. When it is full it becomes the one predecessor that is kept, so it cannot fill the disk."""

    def __init__(self, path: Path) -> None:
        self.counts = Counter[str]()
        self._path = path
        self._warned_at = -float("inf")

    def keep(self, rejections: Mapping[int, Rejection], describe: Callable[[int], tuple[State, bytes]]) -> None:
        if not rejections:
            return
        with self._path.open("a", encoding="ascii") as file:
            for place, (reason, message) in sorted(rejections.items()):
                position, record = describe(place)
                entry = {"position": position, "reason": reason, "message": message}
                # Bytes that are not UTF-8 become lone surrogates, from which they can be recovered.
                text = record[:MAX_RECORD_BYTES].decode(errors="surrogateescape")
                file.write(json.dumps({"format": 1, **entry, "record": text}) + "\n")
                self.counts[reason] += 1
            is_full = file.tell() > _LARGEST_FILE
        if is_full:
            self._path.replace(f"{self._path}.1")
        if time.monotonic() - self._warned_at > _SECONDS_BETWEEN_WARNINGS:
            self._warned_at = time.monotonic()
            _log.warning("records set aside", extra={"file": self._path, "total": self.counts.total(), "latest": entry})
