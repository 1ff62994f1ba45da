"""A shard's snapshots. The latest sound one is the truth, and the one before it is kept in case that is damaged."""

import logging

from forewarn.arrays import State
from forewarn.errors import InputError
from forewarnd.store.archive import Damaged, read_archive, write_archive
from forewarnd.store.lease import Lease
from forewarnd.store.storage import Storage

# Format 1 had one snapshot, at the top of the state folder.
SOLE_SNAPSHOT = "snapshot.zip"

# It sorts before its owner's first snapshot.
_BASE = "-0.base"

_log = logging.getLogger(__name__)


def shard_folder(state: Storage, shard: int) -> Storage:
    return state / "shards" / str(shard)


class Snapshots:
    def __init__(self, state: Storage, shard: int) -> None:
        self.damaged = 0
        self._state, self._shard, self._folder = state, shard, shard_folder(state, shard) / "snapshots"
        self._written = 0
        self._sound: tuple[Storage, str] | None = None

    def load(self) -> State | None:
        """None if there is none yet."""
        causes = []
        latest_allowed = None
        for folder, name in self._listed():
            if name.endswith(_BASE):
                latest_allowed = folder.read(name).decode() if latest_allowed is None else latest_allowed
            if name.endswith(_BASE) or (latest_allowed is not None and latest_allowed < name != SOLE_SNAPSHOT):
                continue
            try:
                state = read_archive(folder.read(name))
            except Damaged as error:
                causes.append(f"{folder}/{name}: the snapshot cannot be read ({error}).")
                continue
            except InputError as error:
                raise InputError(f"{folder}/{name}: {error}") from None
            self._sound, self.damaged = (folder, name), len(causes)
            for cause in causes:
                _log.error("a snapshot is damaged; going on from the one before", extra={"cause": cause})
            return state
        if causes:
            raise InputError(
                f"{causes[0]} No earlier one is sound. Restore one from a backup, or move the folder "
                f"{shard_folder(self._state, self._shard)} and any {SOLE_SNAPSHOT} away to start again from the "
                "beginning of the source."
            )
        return None

    def adopt(self, lease: Lease) -> None:
        """Note which one was loaded, so that no later owner takes one that a stale owner writes after it."""
        if self._sound:
            self._folder.write(f"{lease.epoch}{_BASE}", self._sound[1].encode() * (self._sound[1] != SOLE_SNAPSHOT))

    def save(self, state: State, lease: Lease) -> None:
        """Once this returns, every later owner starts from this snapshot or a later one."""
        self._written += 1
        name = f"{lease.epoch}-{self._written:09}.zip"
        with self._folder.writing(name) as file:
            write_archive(file, state)
        listed = self._listed()
        lease.confirm()
        kept = self._sound, (self._folder, name)
        self._sound = kept[1]
        for folder, old in listed:
            if (folder, old) not in kept:
                folder.delete(old)
        self._folder.sweep()

    def _listed(self) -> list[tuple[Storage, str]]:
        """Latest first."""
        listed = [
            (self._folder, name)
            for name in sorted(self._folder.sizes(), reverse=True)
            if name.endswith((".zip", _BASE))
        ]
        if not self._shard and self._written <= 2 and self._state.stamp(SOLE_SNAPSHOT):
            listed.append((self._state, SOLE_SNAPSHOT))
        return listed
