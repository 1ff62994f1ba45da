"""Replace a file so that a crash leaves the old one or the new one, whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path, syncs_folder: bool = True) -> Iterator[BinaryIO]:
    """A writer of many files in one folder may call `sync_folder` once instead."""
    # Readers of Parquet folders skip a name that starts with a dot.
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if syncs_folder:
        sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """A rename is durable only once its folder is."""
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
