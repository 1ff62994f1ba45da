"""The daemon's JSON API."""

import asyncio
import copy
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from aiohttp import web

from forewarn.durations import NEVER, SECOND
from forewarn.errors import InputError
from forewarn.observations.times import format_time
from forewarn.patterns.model import averting_event
from forewarn.sequences.window import shown
from forewarnd.daemon import Daemon
from forewarnd.remining.versions import REQUEST, Versions
from forewarnd.runner import Runner

_DEFAULT_LIMIT = 100
_SECONDS_TO_SAVE = 20

_Answer = dict[str, Any]
_Handler = Callable[[Daemon, web.Request], Awaitable[_Answer]]


class _Refusal(Exception):
    """Its arguments are a status and the cause."""


def routes(daemon: Daemon) -> list[web.RouteDef]:
    readers, changers = (status, sequences, transitions, scorecards, models), (remine, promote, rollback)
    return [
        *(web.get(f"/api/v1/{each.__name__}", partial(_answer, each, daemon)) for each in readers),
        *(web.post(f"/api/v1/models/{each.__name__}", partial(_answer, each, daemon)) for each in changers),
        web.post("/api/v1/alerts/{id}/averted", partial(_answer, averted, daemon)),
    ]


async def status(daemon: Daemon, _: web.Request) -> _Answer:
    """The shards that this instance holds, and how their sinks and snapshots are doing."""
    held = [
        {
            "shard": number,
            "problem": runner.problem,
            "snapshot_problem": runner.checkpoints.problem,
            "sinks": [
                {"sink": delivery.name, "problem": delivery.problem, "backlog": backlog, "dropped": delivery.dropped}
                for delivery, backlog in runner.dispatch.deliveries()
            ],
        }
        for number, runner in sorted(daemon.runners.items())
    ]
    census = daemon.runners[0].steward.census if 0 in daemon.runners else None
    split = census and {"count": census.split, "examples": census.examples}
    return {"shards": daemon.config.shards, "problem": daemon.problem, "held": held, "split_entities": split}


async def sequences(daemon: Daemon, request: web.Request) -> _Answer:
    """The frequent patterns of one shard's latest step, and the sequences that have emerged, newest first."""
    runner, about = _shard_asked(daemon, request)
    engine = runner.shard.engine
    window = engine.derivation.window
    if window is None:
        raise _Refusal(404, "sequences are not enabled")
    closed, limit = request.query.get("closed", "true"), _number(request, "limit", _DEFAULT_LIMIT)
    if closed not in ("true", "false"):
        raise _Refusal(400, "`closed` is true or false")
    span = [format_time(time) for time in (window.start, window.end)] if window.end > NEVER else None
    emerging = [shown(each) | {"active": each["last_seen"] >= window.start} for each in reversed(window.emergences)]
    # The miner replaces its arrays and never changes them, so a shallow copy can be read while alerts go on.
    miner, events = copy.copy(window.miner), engine.events.by_code.copy()
    frequent = await asyncio.to_thread(miner.frequent, events, closed == "true")
    ranked = await asyncio.to_thread(frequent.ranked)
    return about | {
        "window": span,
        "sequences": frequent.sequences,
        "wanted_support": frequent.wanted,
        "effective_support": frequent.threshold,
        "total": len(ranked),
        "patterns": [{"pattern": pattern, "support": support} for pattern, support in ranked[:limit]],
        "emerging": emerging,
    }


async def transitions(daemon: Daemon, request: web.Request) -> _Answer:
    """One shard's counts of direct successions, commonest first."""
    runner, about = _shard_asked(daemon, request)
    pairs, names = runner.shard.engine.transitions.transitions(), runner.shard.engine.events.by_code
    top = (-pairs.total).argsort(kind="stable")[: _number(request, "limit", _DEFAULT_LIMIT)]
    listed = zip(pairs.source[top].tolist(), pairs.follower[top].tolist(), pairs.total[top].tolist(), strict=True)
    counts = [{"from": names[source], "to": names[follower], "count": count} for source, follower, count in listed]
    return about | {"total": len(pairs.total), "transitions": counts}


async def scorecards(daemon: Daemon, request: web.Request) -> _Answer:
    runner, about = _shard_asked(daemon, request)
    return about | runner.shard.ledger.figures(runner.shard.engine.plan.model)


async def models(daemon: Daemon, _: web.Request) -> _Answer:
    """The learned versions, the one that is running, and how re-mining stands if this instance does it."""
    try:
        index = await asyncio.to_thread(Versions(daemon.config.state).index)
    except InputError as error:
        raise _Refusal(500, str(error)) from None
    first = daemon.runners.get(0)
    reminer = first and first.caretaker and first.caretaker.reminer
    last = reminer and reminer.last and {key: reminer.last[key] for key in ("reason", "outcome", "notes")}
    if reminer and last:
        last["ended"] = format_time(int(reminer.last["ended"]) * SECOND)
    remining = reminer and {"running": bool(reminer.running), "last": last or None}
    return {"running": daemon.model_version, "versions": index.rows(), "remining": remining}


async def remine(daemon: Daemon, _: web.Request) -> _Answer:
    if not (daemon.watcher and daemon.config.remines(daemon.watcher.latest.given)):
        raise _Refusal(409, "this daemon does not re-mine")
    await asyncio.to_thread(Versions(daemon.config.state).leave_note, REQUEST)
    return {"requested": True}


async def promote(daemon: Daemon, request: web.Request) -> _Answer:
    version = _number(request, "version", 0) if "version" in request.query else None
    return {"active": await asyncio.to_thread(Versions(daemon.config.state).promote, version)}


async def rollback(daemon: Daemon, _: web.Request) -> _Answer:
    return {"active": await asyncio.to_thread(Versions(daemon.config.state).roll_back)}


async def averted(daemon: Daemon, request: web.Request) -> _Answer:
    """Somebody has prevented the failure that an open alert warns of."""
    for runner in list(daemon.runners.values()):
        lines = await asyncio.to_thread(runner.shard.open_alerts().alert_lines)
        if line := next((each for each in lines if each["id"] == request.match_info["id"]), None):
            if not line["target"]:
                raise _Refusal(409, "this alert predicts nothing, so there is nothing to avert")
            try:
                await asyncio.wait_for(
                    runner.add_event(line["entity"], averting_event(line["target"])), _SECONDS_TO_SAVE
                )
            except TimeoutError:
                raise _Refusal(503, "it is not saved yet, since the source or the store is down") from None
            return {"id": line["id"], "entity": line["entity"], "target": line["target"]}
    raise _Refusal(404, "this instance has no open alert with that id")


async def _answer(handler: _Handler, daemon: Daemon, request: web.Request) -> web.Response:
    try:
        return web.json_response(await handler(daemon, request))
    except _Refusal as refusal:
        code, cause = refusal.args
    except (InputError, OSError) as error:
        code, cause = 409 if isinstance(error, InputError) else 503, str(error)
    return web.json_response({"error": cause}, status=code)


def _shard_asked(daemon: Daemon, request: web.Request) -> tuple[Runner, _Answer]:
    """By default, the first that this instance holds. The answer is to say which it is."""
    number = _number(request, "shard", min(daemon.runners, default=0))
    if number not in daemon.runners:
        raise _Refusal(404, f"this instance does not hold shard {number}; it holds {sorted(daemon.runners) or 'none'}")
    return daemon.runners[number], {"shard": number, "shards": daemon.config.shards}


def _number(request: web.Request, name: str, default: int) -> int:
    if not re.fullmatch("[0-9]{1,9}", text := request.query.get(name, str(default))):
        raise _Refusal(400, f"`{name}` is a whole number")
    return int(text)
