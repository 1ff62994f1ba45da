"""Which alerts wake a person, and under what labels. No I/O: the caller supplies the wall clock.

A *page* is an alert line with labels and annotations. An alert that was paged when it opened is paged again when it
ends, with the same labels. No other is ever paged.
"""

import json
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from forewarn.arrays import State
from forewarn.observations.times import format_time, parse_time
from forewarn.patterns.lines import Line
from forewarnd.outbox.annotations import annotations_of
from forewarnd.outbox.items import encoded, joined, split

REASONS = ("passed", "under_way")


class Page(NamedTuple):
    """`labels` are as JSON, to compare. `resolved` is the wall time of its end, if it has ended."""

    id: str
    labels: str
    resolved: int | None
    text: bytes

    @classmethod
    def parse(cls, text: bytes) -> "Page":
        told = json.loads(text)
        resolved = parse_time(told["resolved"]) if "resolved" in told else None
        return cls(told["id"], json.dumps(told["labels"], sort_keys=True), resolved, text)


class Pager:
    def __init__(self, labels: Mapping[str, str], resolves_for: int, state: State | None) -> None:
        self.withheld = Counter[str]()
        self._labels, self._resolves_for = labels, resolves_for
        self._firing: dict[str, Page] = {}
        self._resolved: dict[str, Page] = {}
        self._labels_firing = Counter[str]()
        # Alerts with no window to judge them by, which opened during catch-up and may yet end in it.
        self._held = {json.loads(item)["id"]: item for item in split(state["held"])} if state else {}
        self.apply([], split(state["pages"]) if state else [], [])

    def decide(
        self, lines: Sequence[Line], under_way: Container[str], wall: int, is_current: bool
    ) -> tuple[list[bytes], list[str]]:
        """The pages that are due, and the alerts to hold. `is_current` says that catch-up is over."""
        ended = {line["id"] for line in lines if line["status"] != "firing"}
        waited = [json.loads(item) for each, item in self._held.items() if each not in ended] if is_current else []
        self.withheld["passed"] += len(ended & self._held.keys())
        pages, held = [self._opening(line, wall) for line in waited], []
        for line in lines:
            end = line["expected"] and line["expected"][1]
            if line["status"] != "firing":
                pages += [self._ending(line, wall)] if line["id"] in self._firing else []
            elif line["id"] in under_way:
                self.withheld["under_way"] += 1
            elif line["id"] in ended:
                self.withheld["passed"] += 1
            elif end and parse_time(end) > wall or is_current and self._is_open_ended(line, wall):
                pages.append(self._opening(line, wall))
        return pages, held
