"""What a search for relations returns."""

from dataclasses import dataclass
from typing import TypeAlias

# Inclusive bounds on a delay, in microseconds.
Window: TypeAlias = tuple[int, int]


@dataclass(frozen=True)
class Relation:
    """`follower` comes after `source` on one entity. `p_value` is corrected for the whole search."""

    source: str
    follower: str
    count: int
    probability: float
    bjl: float
    m: float
    delay: Window
    p_value: float | None
    kept: bool
    reason: str


@dataclass(frozen=True)
class Relations:
    """Relations, strongest first, and the window in which each (source, follower) was counted, if any."""

    relations: list[Relation]
    windows: dict[tuple[str, str], Window]
