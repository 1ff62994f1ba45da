"""The state folder and its snapshot: one zip of named arrays and a JSON manifest, replaced atomically."""

import fcntl
import io
import json
import zipfile
from pathlib import Path
from typing import Any, Self

import numpy as np

from forewarn.arrays import State
from forewarn.errors import InputError
from forewarnd.durable import replacing

FORMAT = 1

_MANIFEST = "manifest.json"
_ARRAY = "$array"


class Store:
    """Holds the folder's lock while it is open."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._snapshot = folder / "snapshot.zip"

    def __enter__(self) -> Self:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._lock = (self.folder / "lock").open("a")
        except OSError as error:
            raise InputError(f"{self.folder}: cannot keep state here: {error.strerror}.") from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise InputError(f"{self.folder}: another forewarn is using this state folder.") from None
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.close()

    def save(self, state: State) -> None:
        with replacing(self._snapshot) as file, zipfile.ZipFile(file, "w") as archive:

            def write_array(array: Any) -> State:
                name = f"{len(archive.filelist)}.npy"
                with archive.open(name, "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)
                return {_ARRAY: name}

            archive.writestr(_MANIFEST, json.dumps({"format": FORMAT, "state": state}, default=write_array))

    def load(self) -> State | None:
        """None if there is no snapshot yet. The zip's checksums are verified as it is read."""
        if not self._snapshot.exists():
            return None
        try:
            with zipfile.ZipFile(self._snapshot) as archive:

                def read_array(value: State) -> Any:
                    if value.keys() != {_ARRAY}:
                        return value
                    return np.lib.format.read_array(io.BytesIO(archive.read(value[_ARRAY])), allow_pickle=False)

                manifest = json.loads(archive.read(_MANIFEST), object_hook=read_array)
            version, state = manifest["format"], dict(manifest["state"])
        except (zipfile.BadZipFile, ValueError, KeyError, OSError, EOFError, RuntimeError) as error:
            raise InputError(
                f"{self._snapshot}: the snapshot cannot be read ({error}). Restore it from a backup, or move it away "
                "to start again from the beginning of the source."
            ) from None
        if version != FORMAT:
            raise InputError(
                f"{self._snapshot}: this is format {version}, and this forewarn reads {FORMAT}. Upgrade it."
            )
        return state
