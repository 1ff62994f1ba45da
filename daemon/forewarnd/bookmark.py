"""A place in a file that can tell whether it is still the same file."""

import hashlib
from typing import BinaryIO, NamedTuple

_BYTES_REMEMBERED = 1024


class Bookmark(NamedTuple):
    """An offset, and a digest of the bytes before it. Unlike an inode, it survives a copy and notices truncation."""

    offset: int
    digest: str

    @classmethod
    def at(cls, file: BinaryIO, offset: int) -> "Bookmark":
        start = file.seek(max(offset - _BYTES_REMEMBERED, 0))
        return cls(offset, hashlib.sha256(file.read(offset - start)).hexdigest()[:16])

    def fits(self, file: BinaryIO) -> bool:
        return self == Bookmark.at(file, self.offset)


START = Bookmark(0, hashlib.sha256().hexdigest()[:16])
