"""What the daemon asks of a source."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from forewarn.arrays import State
from forewarn.durations import format_duration
from forewarn.observations.cells import Rejection
from forewarn.observations.decoded import Decoded
from forewarn.observations.layout import Layout
from forewarnd.entries import Entries
from forewarnd.silences import Pulse


@dataclass(frozen=True)
class Poll:
    """The records of one read, partition after partition, as many of each as `sizes` says.

    `describe` gives the position and text of the record at a place. `caught_up` lists every partition, and is true only
    where the source has checked, after this read, that nothing more is there. `after_gap` are the partitions
    whose records before these are lost. The rows of logbooks are in `entries`, apart from the rest.
    """

    caught_up: Mapping[str, bool]
    decoded: Decoded = field(default_factory=lambda: Decoded.concatenate([]))
    sizes: Mapping[str, int] = field(default_factory=dict)
    describe: Callable[[int], tuple[State, bytes]] = lambda _: ({}, b"")
    finished: bool = False
    after_gap: frozenset[str] = frozenset()
    entries: tuple[Entries, ...] = ()
    pulses: tuple[Pulse, ...] = ()


def from_the_future(max_ahead: int) -> Rejection:
    return Rejection("future", f"its time is more than {format_duration(max_ahead)} past its arrival.")


class Source(ABC):
    """A source that cannot be reached is not an error: it says so in `problem`, and each poll tries again."""

    layout: Layout
    problem: str | None = "not connected yet"
    # Set while its problem is that it does not exist, so that it has no unread records.
    is_absent = False
    gaps = 0
    # Set while records are there and none comes.
    is_stuck = False
    rebuilds = 0
    # Set when the source has chosen where to start. A restart might choose otherwise, so that needs a snapshot.
    has_new_start = False

    @abstractmethod
    async def poll(self, wait: float, paused: set[str]) -> Poll:
        """Wait up to that many seconds for records from the partitions that are not paused."""

    @abstractmethod
    def position(self) -> State:
        """Where a new source would start so as to continue after the last poll."""

    @abstractmethod
    async def close(self) -> None: ...

    async def note_saved(self, position: State) -> None:  # noqa: B027
        """A snapshot now holds this position."""

    def lag(self) -> Mapping[str, int]:
        """Unread records by partition, where the source can tell."""
        return {}
