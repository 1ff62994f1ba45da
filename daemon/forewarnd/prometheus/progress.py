"""How far through a span the reading is."""

from collections.abc import Callable

from forewarn.durations import HOUR
from forewarnd.prometheus.client import Span

Progress = Callable[[str, int, int], None]


def reporter(progress: Progress, doing: str, span: Span) -> Callable[[int], None]:
    """Takes the time that has been reached."""
    return lambda time: progress(f"{doing}, in hours", (time - span.start) // HOUR, (span.end - span.start) // HOUR)
