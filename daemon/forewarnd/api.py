"""The daemon's JSON API."""

import asyncio
import copy
import re

from aiohttp import web

from forewarn.arrays import State
from forewarn.durations import NEVER
from forewarn.engine import Engine
from forewarn.observations.times import format_time

_DEFAULT_LIMIT = 100


async def sequences(engine: Engine, request: web.Request) -> web.Response:
    """The frequent patterns of the latest step, and the sequences that have emerged, newest first."""
    window = engine.derivation.window
    if window is None:
        return web.json_response({"error": "sequences are not enabled"}, status=404)
    closed, limit = request.query.get("closed", "true"), request.query.get("limit", str(_DEFAULT_LIMIT))
    if closed not in ("true", "false") or not re.fullmatch("[0-9]{1,9}", limit):
        return web.json_response({"error": "`closed` is true or false, and `limit` is a whole number"}, status=400)
    span = [format_time(time) for time in (window.start, window.end)] if window.end > NEVER else None
    emerging = [shown(each) | {"active": each["last_seen"] >= window.start} for each in reversed(window.emergences)]
    # The miner replaces its arrays and never changes them, so a shallow copy can be read while alerts go on.
    miner, events = copy.copy(window.miner), engine.events.by_code.copy()
    frequent = await asyncio.to_thread(miner.frequent, events, closed == "true")
    ranked = await asyncio.to_thread(frequent.ranked)
    return web.json_response(
        {
            "window": span,
            "sequences": frequent.sequences,
            "wanted_support": frequent.wanted,
            "effective_support": frequent.threshold,
            "total": len(ranked),
            "patterns": [{"pattern": pattern, "support": support} for pattern, support in ranked[: int(limit)]],
            "emerging": emerging,
        }
    )


def shown(emergence: State) -> State:
    return emergence | {key: format_time(emergence[key]) for key in ("since", "last_seen")}
