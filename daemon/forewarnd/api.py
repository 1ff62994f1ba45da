"""The daemon's JSON API."""

import asyncio
import copy
import re

from aiohttp import web

from forewarn.durations import NEVER, SECOND
from forewarn.errors import InputError
from forewarn.observations.times import format_time
from forewarn.sequences.window import shown
from forewarnd.daemon import Daemon

_DEFAULT_LIMIT = 100


async def sequences(daemon: Daemon, request: web.Request) -> web.Response:
    """The frequent patterns of the latest step, and the sequences that have emerged, newest first."""
    engine = daemon.shard.engine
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


async def scorecards(daemon: Daemon, _: web.Request) -> web.Response:
    return web.json_response(daemon.shard.scorecards.figures(daemon.shard.engine.plan.model))


async def models(daemon: Daemon, _: web.Request) -> web.Response:
    """The learned versions, the one that is running, and how re-mining stands."""
    steward, reminer = daemon.steward, daemon.steward.reminer
    try:
        index = await asyncio.to_thread(steward.versions.index)
    except InputError as error:
        return web.json_response({"error": str(error)}, status=500)
    last = reminer and reminer.last and {key: reminer.last[key] for key in ("reason", "outcome", "notes")}
    if reminer and last:
        last["ended"] = format_time(int(reminer.last["ended"]) * SECOND)
    remining = reminer and {"running": bool(reminer.running), "last": last or None}
    return web.json_response({"running": steward.models.version, "versions": index.rows(), "remining": remining})
