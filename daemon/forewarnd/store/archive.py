"""A state as one zip: a JSON manifest, and a member for each array or run of bytes. Every member has a CRC-32."""

import io
import json
import zipfile
import zlib
from typing import Any, BinaryIO

import numpy as np

from forewarn.arrays import State
from forewarn.errors import InputError

FORMAT = 2

_MANIFEST = "manifest.json"
_ARRAY, _BYTES = "$array", "$bytes"


class Damaged(InputError):
    pass


def write_archive(file: BinaryIO, state: State) -> None:
    with zipfile.ZipFile(file, "w") as archive:

        def write_member(value: Any) -> State:
            kind, suffix = (_BYTES, "bin") if isinstance(value, bytes) else (_ARRAY, "npy")
            name = f"{len(archive.filelist)}.{suffix}"
            with archive.open(name, "w", force_zip64=True) as member:
                if kind == _BYTES:
                    member.write(value)
                else:
                    np.lib.format.write_array(member, value, allow_pickle=False)
            return {kind: name}

        archive.writestr(_MANIFEST, json.dumps({"format": FORMAT, "state": state}, default=write_member))


def read_archive(content: bytes) -> State:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:

            def read_member(value: State) -> Any:
                if value.keys() == {_ARRAY}:
                    return np.lib.format.read_array(io.BytesIO(archive.read(value[_ARRAY])), allow_pickle=False)
                return archive.read(value[_BYTES]) if value.keys() == {_BYTES} else value

            manifest = json.loads(archive.read(_MANIFEST), object_hook=read_member)
        version, state = manifest["format"], dict(manifest["state"])
    except (zipfile.BadZipFile, zlib.error, ValueError, KeyError, OSError, EOFError, RuntimeError) as error:
        raise Damaged(str(error)) from None
    if version not in (1, FORMAT):
        raise InputError(f"this is format {version}, and this forewarn reads up to {FORMAT}. Upgrade it.")
    return _from_format_1(state) if version == 1 else state


def _from_format_1(state: State) -> State:
    """It had no outbox: only the lines that Kafka had not taken, and a place in the alert file."""
    unsent, alert_file = state.pop("unsent"), state.pop("alert_file")

    def as_text(lines: list[State]) -> bytes:
        return b"\n".join(json.dumps(line).encode() for line in lines)

    cursors = {"kafka": 0, "file": len(unsent)}
    state["dispatch"] = {
        "ahead": as_text(alert_file["ahead"]),
        "alert_file": {"bookmark": alert_file["bookmark"], "present": b""},
        "lines": {"segments": [], "first": 0, "tail": as_text(unsent), "cursors": cursors},
    }
    return state
