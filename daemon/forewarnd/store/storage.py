"""What the daemon asks of a place that keeps its files."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import BinaryIO, Self

from forewarn.folder import Folder


class Storage(Folder):
    """A write is atomic and durable, and a listing shows every write that has ended. Any call may block."""

    seconds_between_looks: float

    @abstractmethod
    def __truediv__(self, name: str) -> Self: ...

    @abstractmethod
    def writing(self, name: str) -> AbstractContextManager[BinaryIO]:
        """The file appears, or replaces the old one, when the block ends without an error."""

    @abstractmethod
    def update(self, name: str, change: Callable[[bytes | None], bytes]) -> bytes:
        """Replace a file, which may not exist, without losing anyone else's update. `change` may be called again."""

    @abstractmethod
    def delete(self, name: str) -> None:
        """It need not exist."""

    @abstractmethod
    def stamp(self, name: str) -> object:
        """None if the file does not exist, and otherwise something that changes when it does."""

    @abstractmethod
    def listing_stamp(self) -> object:
        """Cheaper than a listing, and changes when a new one is worth taking."""

    def sweep(self) -> None:
        """Remove what writers that crashed have left behind."""

    def write(self, name: str, content: bytes) -> None:
        with self.writing(name) as file:
            file.write(content)
