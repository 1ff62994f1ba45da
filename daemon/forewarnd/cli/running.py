"""Commands around the daemon."""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from forewarnd import logs
from forewarnd.cli.options import Json
from forewarnd.cli.output import print_json, print_table

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="The configuration file.")]

_log = logging.getLogger(__name__)


def demo(
    end: Annotated[bool, typer.Option("--exit", help="End when the simulation does.")] = False,
    tour: Annotated[
        bool, typer.Option("--tour", help="Show maintenance, prevention, logbooks and a real plant's other troubles.")
    ] = False,
) -> None:
    """Simulate a plant, learn from its past, and watch warnings come true."""
    from forewarnd.demo.show import demonstrate
    from forewarnd.demo.tour import show_tour

    if tour:
        show_tour()
    else:
        demonstrate(keep_running=not end)


def check(path: ConfigFile, as_json: Json = False) -> None:
    """Validate a configuration and its model, and try each connection. Exit 1 if one fails."""
    import asyncio

    from forewarnd import check as checks
    from forewarnd.config import Config

    async def findings() -> list[dict[str, Any]]:
        return [finding._asdict() async for finding in checks.check(Config.load(path))]

    rows = asyncio.run(findings())
    (print_json if as_json else print_table)(rows)
    raise typer.Exit(0 if all(row["ok"] for row in rows) else 1)


def run(path: ConfigFile) -> None:
    """Run the daemon, until SIGTERM or Ctrl-C."""
    import asyncio

    from forewarnd.config import Config
    from forewarnd.service import serve

    config = Config.load(path)
    logs.log_as_json()

    def show(lines: Sequence[bytes]) -> None:
        if not config.alerts.are_named:
            sys.stdout.buffer.writelines(line + b"\n" for line in lines)
            sys.stdout.flush()

    try:
        asyncio.run(serve(config, show))
    except OSError as error:
        _log.critical("cannot write; stopping, and the last snapshot stands", extra={"cause": str(error)})
        raise typer.Exit(1) from None
