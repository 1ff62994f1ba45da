"""The learned models of a state folder, and which one is active. The daemon and the `models` command both change it.

A version is an ordinary model file that never changes. The index is replaced atomically, under a lock.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from forewarn.errors import InputError
from forewarn.patterns.model import Learned, Model
from forewarnd.durable import replacing

FORMAT = 1


class Version(BaseModel):
    version: int
    created: datetime
    reason: str
    notes: list[str]
    fitted_until: dict[str, int]
    was_active: bool = False


class Index(BaseModel):
    """`promoted` ends with the active version. While `is_held`, only a person promotes."""

    format: int = FORMAT
    versions: list[Version] = []
    promoted: list[int] = []
    is_held: bool = False

    @property
    def active(self) -> int:
        """0 stands for nothing learned."""
        return self.promoted[-1] if self.promoted else 0

    @property
    def waiting(self) -> int:
        """The latest version if nobody has promoted it, or else 0."""
        return self.versions[-1].version if self.versions and not self.versions[-1].was_active else 0

    def rows(self) -> list[dict[str, Any]]:
        statuses = {self.waiting: "waiting", self.active: "active"}
        return [
            {
                "version": each.version,
                "status": statuses.get(each.version, "retired" if each.was_active else "passed over"),
            }
            | each.model_dump(mode="json", include={"created", "reason", "notes"})
            for each in self.versions
        ]

    def find(self, number: int) -> Version:
        if not 1 <= number <= len(self.versions):
            known = f"They go from 1 to {len(self.versions)}." if self.versions else "Nothing has been learned yet."
            raise InputError(f"There is no version {number}. {known}")
        return self.versions[number - 1]


class Versions:
    def __init__(self, state: Path) -> None:
        self._folder = state / "models"
        self.index_file = self._folder / "index.json"
        self.request_file = self._folder / "remine-now"

    def index(self) -> Index:
        try:
            index = Index.model_validate_json(self.index_file.read_bytes())
        except FileNotFoundError:
            return Index()
        except (OSError, ValidationError):
            raise InputError(
                f"{self.index_file} cannot be read. Restore it, or move it away to learn afresh."
            ) from None
        if index.format != FORMAT:
            raise InputError(f"{self.index_file}: this is format {index.format}, and this forewarn reads {FORMAT}.")
        return index

    def path_of(self, number: int) -> Path:
        return self._folder / f"{number:04}.yaml"

    def load(self, number: int) -> Learned:
        if not number:
            return Learned(Model(), {})
        fitted_until = self.index().find(number).fitted_until
        return Learned(Model.load(self.path_of(number)), fitted_until)

    def add(self, learned: Learned, reason: str, notes: list[str], replaces: int | None) -> Index:
        """It is promoted if `replaces` is still the active version, and nobody holds it."""
        with self._changing() as index:
            number, now = len(index.versions) + 1, datetime.now(UTC).replace(microsecond=0)
            with replacing(self.path_of(number)) as file:
                file.write(learned.model.model_copy(update={"description": " ".join(notes)}).to_yaml().encode())
            is_promoted = replaces == index.active and not index.is_held
            own = {
                "reason": reason,
                "notes": notes,
                "fitted_until": dict(learned.fitted_until),
                "was_active": is_promoted,
            }
            index.versions.append(Version.model_validate({"version": number, "created": now} | own))
            index.promoted += [number] * is_promoted
        return index

    def promote(self, number: int | None) -> int:
        """By default, the latest. This also lets the daemon promote again."""
        with self._changing() as index:
            version = index.find(len(index.versions) or 1 if number is None else number)
            self.load(version.version)
            version.was_active, index.is_held = True, False
            index.promoted += [version.version] * (version.version != index.active)
        return index.active

    def roll_back(self) -> int:
        """To what was active before, and hold that, or the next re-mine would undo it."""
        with self._changing() as index:
            if not index.promoted:
                raise InputError("No learned version is active, so there is nothing to roll back.")
            index.promoted.pop()
            index.is_held = True
        return index.active

    def request_remine(self) -> None:
        with self._changing():
            self.request_file.touch()

    @contextmanager
    def _changing(self) -> Iterator[Index]:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            lock = (self._folder / "lock").open("a")
        except OSError as error:
            raise InputError(f"{self._folder}: {error.strerror}.") from None
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield (index := self.index())
            with replacing(self.index_file) as file:
                file.write(index.model_dump_json(indent=1).encode())
