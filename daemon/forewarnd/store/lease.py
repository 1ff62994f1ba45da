"""Who owns a shard. Kafka says who should, and the store settles it.

A new owner writes a claim that sorts after all others, and only then reads. An owner writes, and only then looks for a
later claim. If it finds none, whoever comes next is sure to see what it wrote. Files carry their writer's claim in
their names, so a stale owner can overwrite nothing.
"""

import asyncio
import secrets
import time

from forewarnd.store.storage import Storage

_SECONDS_TRUSTED = 2
_SECONDS_TO_ANSWER = 1
_SECONDS_AFTER_NO_ANSWER = 10


class Fenced(Exception):
    """Another instance has claimed the shard."""


class Lease:
    def __init__(self, shard: Storage) -> None:
        self.is_lost = False
        self._claims = shard / "owners"
        earlier = sorted(self._claims.sizes())
        self.number = int(earlier[-1].partition("-")[0]) + 1 if earlier else 1
        self.epoch = f"{self.number:08}-{secrets.token_hex(3)}"
        self._claims.write(self.epoch, b"")
        self.confirm()
        for name in earlier:
            self._claims.delete(name)

    def confirm(self) -> None:
        asked = time.monotonic()
        self.is_lost = self.is_lost or max(self._claims.sizes(), default="") > self.epoch
        if self.is_lost:
            raise Fenced
        self._trusted_until = asked + _SECONDS_TRUSTED

    async def check(self) -> None:
        """Before sending anything, as a process may have been frozen. A store that is down stops no alert."""
        if time.monotonic() > self._trusted_until:
            try:
                await asyncio.wait_for(asyncio.to_thread(self.confirm), _SECONDS_TO_ANSWER)
            except OSError:
                self._trusted_until = time.monotonic() + _SECONDS_AFTER_NO_ANSWER
        if self.is_lost:
            raise Fenced
