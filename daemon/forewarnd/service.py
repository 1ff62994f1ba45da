"""A daemon as a process: its state folder, its HTTP endpoints and its signals."""

import asyncio
import logging
import signal
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from forewarn.errors import InputError
from forewarn.patterns.lines import Line
from forewarnd import api
from forewarnd.config import Config, Http, split_address
from forewarnd.daemon import Daemon
from forewarnd.metrics import registry_of
from forewarnd.steward import Models
from forewarnd.store import Store

_SECONDS_UNTIL_STUCK = 60

_log = logging.getLogger(__name__)


async def serve(config: Config, show: Callable[[list[Line]], None], stop: asyncio.Event | None = None) -> None:
    """Run until SIGTERM, SIGINT, `stop` or the end of the source."""
    stop = stop or asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    models = Models.load(config)
    with Store(config.state) as store:
        daemon = Daemon(config, models, store, show)
        if not models.running.all_patterns and not daemon.steward.reminer:
            _log.warning("there is no pattern to match, so there will be no alert; set `model` or `targets`")
        async with _listening(config.http, daemon):
            _log.info(
                "started",
                extra={"patterns": len(models.running.patterns), "state": config.state, "alerts": config.alert_file},
            )
            await daemon.run(stop)


@asynccontextmanager
async def _listening(settings: Http, daemon: Daemon) -> AsyncIterator[None]:
    async def health(_: web.Request) -> web.Response:
        is_stuck = daemon.is_running and time.monotonic() - daemon.polled_at > _SECONDS_UNTIL_STUCK
        return _answer("the main loop is stuck" if is_stuck else None)

    async def readiness(_: web.Request) -> web.Response:
        return _answer(daemon.problem if daemon.is_running else "starting or stopping")

    app = web.Application()
    app.router.add_get("/metrics", make_aiohttp_handler(registry_of(daemon)))
    for handler in (api.sequences, api.scorecards, api.models):
        app.router.add_get(f"/api/v1/{handler.__name__}", partial(handler, daemon))
    app.router.add_get("/healthz", health)
    app.router.add_get("/readyz", readiness)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        if settings.enabled:
            await _bind(runner, settings.listen)
        yield
    finally:
        await runner.cleanup()


async def _bind(runner: web.AppRunner, address: str) -> None:
    site = web.TCPSite(runner, *split_address(address))
    try:
        await site.start()
    except OSError as error:
        raise InputError(
            f"Cannot listen on {address}: {error.strerror}. Set `http.listen` to another address."
        ) from None
    _log.info("listening", extra={"url": f"http://{address.rpartition(':')[0]}:{runner.addresses[0][1]}"})


def _answer(problem: str | None) -> web.Response:
    return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")
