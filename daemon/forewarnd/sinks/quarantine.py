"""Records that were not processed, each with its position and the reason."""

import asyncio
import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime

from forewarn.arrays import State
from forewarn.limits import MAX_RECORD_BYTES
from forewarn.observations.cells import Rejection
from forewarnd.sinks.base import Sink
from forewarnd.store.disk import Disk
from forewarnd.store.storage import Storage

REASONS = ("syntax", "time", "entity", "event", "reading", "limit", "future")
LATE = "late"

_LARGEST_FILE = 256 << 20
_MOST_OBJECTS = 1_000
_SECONDS_BETWEEN_OBJECTS = 1
_LATE_START = json.dumps({"format": 1, "reason": LATE}).encode()[:-1]


def entries_of(rejections: Mapping[int, Rejection], describe: Callable[[int], tuple[State, bytes]]) -> list[bytes]:
    entries = []
    for place, (reason, message) in sorted(rejections.items()):
        position, record = describe(place)
        # Bytes that are not UTF-8 become lone surrogates, from which they can be recovered.
        text = record[:MAX_RECORD_BYTES].decode(errors="surrogateescape")
        entry = {"format": 1, "reason": reason, "position": position, "message": message, "record": text}
        entries.append(json.dumps(entry).encode())
    return entries


class Quarantine(Sink):
    """JSON Lines beside the state. The oldest go, so that they cannot fill the disk."""

    at_once = 50_000

    def __init__(self, state: Storage) -> None:
        self._state = state

    async def send(self, items: Sequence[bytes]) -> int:
        for name, is_late in (("quarantine", False), (LATE, True)):
            if text := b"".join([item + b"\n" for item in items if item.startswith(_LATE_START) == is_late]):
                if isinstance(self._state, Disk):
                    await asyncio.to_thread(_append, self._state, f"{name}.jsonl", text)
                else:
                    await asyncio.to_thread(_add_object, self._state / name, text)
                    await asyncio.sleep(_SECONDS_BETWEEN_OBJECTS)
        return 0


def _append(folder: Disk, name: str, text: bytes) -> None:
    with (folder.path / name).open("ab+") as file:
        # A crash or a full disk may have cut the last line short.
        file.seek(max(file.tell() - 1, 0))
        file.write(text if file.read(1) in b"\n" else b"\n" + text)
        is_full = file.tell() > _LARGEST_FILE
    if is_full:
        (folder.path / name).replace(folder.path / f"{name}.1")


def _add_object(folder: Storage, text: bytes) -> None:
    """A bucket cannot append."""
    folder.write(f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(4)}.jsonl", text)
    total = 0
    for count, (name, size) in enumerate(sorted(folder.sizes().items(), reverse=True)):
        if total > 2 * _LARGEST_FILE or count >= _MOST_OBJECTS:
            folder.delete(name)
        total += size
