"""A place in a file that can be found again after the file is rotated."""

import contextlib
import hashlib
import os
import re
from pathlib import Path
from typing import BinaryIO, NamedTuple

_BYTES_REMEMBERED = 1024


class Bookmark(NamedTuple):
    """An offset, and a digest of the bytes before it. Unlike the inode, that survives a copy and notices truncation."""

    offset: int
    digest: str
    inode: int

    @classmethod
    def at(cls, file: BinaryIO, offset: int) -> "Bookmark":
        start = file.seek(max(offset - _BYTES_REMEMBERED, 0))
        return cls(offset, hashlib.sha256(file.read(offset - start)).hexdigest()[:16], os.fstat(file.fileno()).st_ino)

    def fits(self, file: BinaryIO) -> bool:
        return self.digest == Bookmark.at(file, self.offset).digest

    def find(self, path: Path) -> Path | None:
        """The file that was at `path` when this was made, wherever it is now in that folder."""
        rotated = rotated_from(path)
        same_inode = [Path(entry) for entry in os.scandir(path.parent) if entry.inode() == self.inode]
        # Any file has the start, so there only the inode can tell, and an inode alone may have been used again.
        candidates = (*same_inode, path, *rotated) if self.offset else (*set(same_inode) & set(rotated), path)
        for candidate in candidates:
            with contextlib.suppress(FileNotFoundError, IsADirectoryError), candidate.open("rb") as file:
                if self.fits(file):
                    return candidate
        return None


START = Bookmark(0, hashlib.sha256().hexdigest()[:16], -1)


def rotated_from(path: Path) -> list[Path]:
    """Files named as rotation leaves them: alarms.jsonl.1, alarms.jsonl-20260403, alarms-20260403.jsonl."""
    stem, suffix = re.escape(path.stem), re.escape(path.suffix)
    pattern = re.compile(rf"{stem}{suffix}[._-]\d[\d._T-]*|{stem}[._-]\d{{4}}-?\d\d-?\d\d[\d._T-]*{suffix}")
    return [other for other in path.parent.iterdir() if pattern.fullmatch(other.name)]
