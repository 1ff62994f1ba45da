"""When Prometheus was running, which tells an alert's silence from its own."""

from collections.abc import Callable

import numpy as np

from forewarn.durations import MINUTE
from forewarnd.prometheus.client import Client, Span

_STEP = 2 * MINUTE
_LATELY = 5 * MINUTE


def _any_scrape_within(length: int) -> str:
    return f"count(count_over_time(up[{length // MINUTE}m]))"


class Uptime:
    """Judged by the series `up`. Where there is none, Prometheus is taken to have run throughout `otherwise`."""

    def __init__(self, client: Client, span: Span, otherwise: Span, report: Callable[[int], None]) -> None:
        beats = [np.empty(0, np.int64)]
        for piece, found in client.evaluations(_any_scrape_within(_STEP), span, _STEP):
            beats += [series.times for series in found]
            report(piece.end)
        self._client, self._beats = client, np.concatenate(beats)
        # The step that is under way has no beat yet.
        is_known = len(self._beats) or client.has_any(_any_scrape_within(_STEP), span.end)
        self._assumed = None if is_known else otherwise

    def between(self, start: int, end: int) -> int:
        """How long it ran, to within a step."""
        if self._assumed:
            return min(end, self._assumed.end) - max(start, self._assumed.start)
        first, last = np.searchsorted(self._beats, [start, end], side="right")
        return int(last - first) * _STEP

    def ran_just_before(self, time: int) -> bool:
        if self._assumed:
            return time >= self._assumed.start
        return self.between(time - _LATELY + _STEP, time) > 0 or self._client.has_any(_any_scrape_within(_LATELY), time)
