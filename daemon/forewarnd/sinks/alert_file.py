"""The alert file, which holds each line once, crashes or not.

Lines are written at once and the snapshot comes later, so after a crash the engine makes some of them again. The
snapshot has a bookmark into this file, and the lines beyond it are the ones not to write twice.
"""

import json
import os
from collections.abc import Container
from pathlib import Path

from forewarn.arrays import State
from forewarn.observations.times import format_time, parse_time
from forewarn.patterns.lines import Line, encode_lines
from forewarnd.bookmark import Bookmark


def _key(line: Line) -> tuple[str, bool]:
    """An alert opens once and ends once."""
    return line["id"], line["status"] == "firing"


class AlertFile:
    def __init__(self, path: Path, state: State | None) -> None:
        self._path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        self._ahead: dict[tuple[str, bool], Line] = {}
        path.touch()
        lines = _lines_after(Bookmark(*state["bookmark"]), path) if state else []
        for line in (*(state["ahead"] if state else ()), *filter(None, map(_parse, lines))):
            self._ahead[_key(line)] = line

    def write(self, lines: list[Line]) -> list[Line]:
        """Return the lines that were not there yet. The file is opened each time, so that it can be rotated."""
        new = [line for line in lines if self._ahead.pop(_key(line), None) is None] if self._ahead else lines
        if new:
            with self._path.open("a", encoding="ascii") as file:
                file.write(encode_lines(new))
        return new

    def end_orphans(self, now: int, behind: Container[str]) -> list[Line]:
        """Ends for the alerts that were sent before a crash, and whose time has passed without their coming again."""
        endings = []
        for (identity, is_opening), line in list(self._ahead.items()):
            if is_opening and parse_time(line["time"]) <= now and line["entity"] not in behind:
                del self._ahead[identity, True]
                if self._ahead.pop((identity, False), None) is None:
                    latest = {"latest_pattern": line["pattern"], "latest_evidence": line["evidence"]}
                    ending = {"status": "expired", "time": format_time(now), "hit": False, "notice_seconds": None}
                    endings.append(line | ending | {"matches": 1} | latest)
        return endings

    def state(self) -> State:
        with self._path.open("ab+") as file:
            return {"bookmark": list(Bookmark.at(file, file.tell())), "ahead": list(self._ahead.values())}

    def sync(self) -> None:
        with self._path.open("ab") as file:
            os.fsync(file)


def _lines_after(bookmark: Bookmark, path: Path) -> list[bytes]:
    """Also cut off a line that the crash left half written."""
    marked, lines = bookmark.find(path), []
    # If the file was rotated, all of the new one is newer than the snapshot.
    for each, offset in ({path: 0} | ({marked: bookmark.offset} if marked else {})).items():
        with each.open("rb+") as file:
            file.seek(offset)
            *whole, torn = file.read().split(b"\n")
            if torn:
                file.truncate(file.tell() - len(torn))
        lines += whole
    return lines


def _parse(text: bytes) -> Line | None:
    try:
        line = json.loads(text)
    except ValueError:
        return None
    return (
        line
        if isinstance(line, dict) and {"id", "status", "time", "entity", "pattern", "evidence"} <= line.keys()
        else None
    )
