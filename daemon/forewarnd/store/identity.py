"""What makes instances one daemon: they share a state, which has an id and a number of shards."""

import contextlib
import fcntl
import hashlib
import os
import secrets
import socket
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError

from forewarn.errors import InputError
from forewarnd.store.disk import Disk
from forewarnd.store.snapshots import SOLE_SNAPSHOT
from forewarnd.store.storage import Storage

FORMAT = 1

_FILE = "identity.json"
_SEATS = 64


class _Identity(BaseModel):
    format: int = FORMAT
    id: str
    shards: int


def identify(state: Storage, shards: int, may_write: bool = True) -> str:
    """The state's id. An entity's past cannot move to another shard, so their number must be what it was."""
    new = _Identity(id=secrets.token_hex(8), shards=1 if state.stamp(SOLE_SNAPSHOT) else shards).model_dump_json()
    if state.stamp(_FILE):
        content = state.read(_FILE)
    else:
        content = state.update(_FILE, lambda old: old or new.encode()) if may_write else new.encode()
    try:
        identity = _Identity.model_validate_json(content)
    except ValidationError:
        raise InputError(f"{state}/{_FILE} cannot be read. Stop every instance, and move it away.") from None
    if identity.format != FORMAT:
        raise InputError(f"{state}/{_FILE}: this is format {identity.format}, and this forewarn reads {FORMAT}.")
    if identity.shards != shards:
        raise InputError(
            f"{state} was made with `shards: {identity.shards}`, and its entities cannot move to other shards. "
            "Set that again, or give `state` a new place and point `history.path` at the old history."
        )
    return identity.id


@contextlib.contextmanager
def admitted(state: Storage, is_shared: bool) -> Iterator[None]:
    """Instances that read Kafka share a state. One that reads a file must have it alone."""
    try:
        if isinstance(state, Disk):
            state.path.mkdir(parents=True, exist_ok=True)
            lock = _locked(state.path / "lock", is_shared)
        else:
            lock = -1 if is_shared else _locked(_on_this_machine(str(state)), is_shared)
    except BlockingIOError:
        raise InputError(f"{state}: another forewarn is using this state folder.") from None
    except OSError as error:
        raise InputError(f"{state}: cannot keep state here: {error.strerror}.") from None
    try:
        yield
    finally:
        if lock >= 0:
            os.close(lock)


@contextlib.contextmanager
def among_peers(state: Storage, group: str, topics: Iterable[str]) -> Iterator[None]:
    """Refuse a folder that is in use for another group, whose members would fight for it, or for other topics.

    One topic in common is enough, so that `topics` can be changed one instance at a time.
    """
    with contextlib.ExitStack() as locks:
        if isinstance(state, Disk):
            own = {state.path / f".reader-{_digest(f'{group} {topic}')}.lock" for topic in topics}
            # One at a time, because looking at a lock takes it for a moment.
            with (state.path / ".readers.lock").open("a") as turn:
                fcntl.flock(turn, fcntl.LOCK_EX)
                held = set(filter(_is_held, state.path.glob(".reader-*.lock")))
                if held and not held & own:
                    raise InputError(
                        f"{state}: another forewarn is using this state folder, for another group or other topics. "
                        "Give each its own `state`."
                    )
                for path in own:
                    locks.callback(os.close, _locked(path, is_shared=True))
        yield


@contextlib.contextmanager
def seat(purpose: str) -> Iterator[str | None]:
    """A name that no running process has, and that the next one on this machine gets if this one dies."""
    for number in range(_SEATS):
        try:
            lock = _locked(_on_this_machine(f"{purpose} {number}"), is_shared=False)
        except OSError:
            continue
        try:
            yield f"{socket.gethostname()}-{_digest(f'{purpose} {number} {os.fstat(lock).st_mtime_ns}')}"
        finally:
            os.close(lock)
        return
    yield None


def _on_this_machine(purpose: str) -> Path:
    return Path(tempfile.gettempdir()) / f"forewarn-{os.getuid()}-{_digest(purpose)}.lock"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _is_held(path: Path) -> bool:
    try:
        os.close(_locked(path, is_shared=False))
    except BlockingIOError:
        return True
    return False


def _locked(path: Path, is_shared: bool) -> int:
    lock = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    try:
        fcntl.flock(lock, (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except OSError:
        os.close(lock)
        raise
    return lock
