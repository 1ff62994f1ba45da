"""Stated limits. Input past one is refused with a message that names it."""

from typing import Final

MAX_RECORD_BYTES: Final = 1 << 20
MAX_NAME_BYTES: Final = 1 << 10
MAX_STEPS: Final = 8
MAX_REQUIRED_COUNT: Final = 1_000
MAX_EVENT_NAMES: Final = 65_535
MAX_ENTITIES: Final = 1_000_000
MAX_LIVE_PAIRS: Final = 250_000
MAX_SCORED_SEQUENCES: Final = 500
MAX_FOUND_READINGS: Final = 1_000
MAX_LONG_CELLS: Final = 200_000_000
MAX_LAG: Final = 100
SEARCH_BUDGET: Final = 100_000

OVER_LIMIT = f"the limit of {MAX_ENTITIES:,} entities or {MAX_EVENT_NAMES:,} event names is reached."
