"""A folder of files to read, wherever it is kept."""

import contextlib
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO


class Folder(ABC):
    """Every failure is an OSError. `str` gives its address."""

    @abstractmethod
    def sizes(self, start: str = "") -> dict[str, int]:
        """Its files whose names sort at `start` or later. A folder that does not exist has none."""

    @abstractmethod
    def open(self, name: str) -> BinaryIO: ...

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()


@dataclass(frozen=True)
class LocalFolder(Folder):
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def sizes(self, start: str = "") -> dict[str, int]:
        found = {}
        with contextlib.suppress(FileNotFoundError), os.scandir(self.path) as entries:
            for entry in entries:
                if entry.name >= start and not entry.name.startswith(".") and entry.is_file():
                    with contextlib.suppress(FileNotFoundError):
                        found[entry.name] = entry.stat().st_size
        return found

    def open(self, name: str) -> BinaryIO:
        return (self.path / name).open("rb")
