"""The demonstration: learn from the plant's past, then feed its next day to the real daemon, fast."""

import asyncio
import json
import math
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from rich.console import Console
from rich.text import Text

import forewarn
from forewarn.durations import SECOND, describe_duration
from forewarn.patterns.lines import Line
from forewarnd.cli.output import describe_model
from forewarnd.config import Config
from forewarnd.demo import plant
from forewarnd.service import serve

_DAYS_OF_HISTORY = 21
_SECONDS_FOR_A_DAY = 8
_WRITES_A_SECOND = 20
_SEED = 7
_ADDRESS = "127.0.0.1:8470"


def demonstrate(keep_running: bool) -> None:
    console = Console(highlight=False, markup=False, soft_wrap=True)
    # The live day is yesterday, so that no time is in the daemon's future.
    live_from = pd.Timestamp.now("UTC").floor("D") - pd.Timedelta(days=1)
    log = plant.simulate(live_from - pd.Timedelta(days=_DAYS_OF_HISTORY), _DAYS_OF_HISTORY + 1, _SEED, sensors=True)
    past, live = log[log["time"] < live_from], log[log["time"] >= live_from]
    readings = past.select_dtypes("number").count()
    console.print(
        f"A simulated plant: {len(plant.PUMPS)} pumps, {past['event'].count():,} alarms and {readings.sum():,} "
        f"readings in {_DAYS_OF_HISTORY} days. Learning to warn of {plant.TARGET}:",
        style="bold",
    )
    model = forewarn.learn(past, plant.TARGET, horizon="30m", lead="1m", readings=list(readings.index))
    console.print(describe_model(model))
    console.print(f"\nThe daemon now watches the next day, in {_SECONDS_FOR_A_DAY} seconds.", style="bold")
    with tempfile.TemporaryDirectory(prefix="forewarn-demo-") as name:
        folder = Path(name)
        model.save(folder / "model.yaml")
        config = Config.parse(
            {
                "source": {"file": {"path": folder / "alarms.jsonl"}},
                "model": folder / "model.yaml",
                "state": folder / "state",
                "http": {"enabled": keep_running, "listen": _ADDRESS},
            }
        )
        asyncio.run(_Show(console, config, folder / "alarms.jsonl", live).run(keep_running))


class _Show:
    def __init__(self, console: Console, config: Config, feed: Path, live: pd.DataFrame) -> None:
        self._console, self._config, self._feed, self._live = console, config, feed, live
        self._tally = Counter[str]()

    async def run(self, keep_running: bool) -> None:
        stop = asyncio.Event()
        self._feed.touch()
        feeding = asyncio.create_task(self._feed_the_day(stop, keep_running))
        try:
            await serve(self._config, self._print, stop)
        finally:
            feeding.cancel()

    async def _feed_the_day(self, stop: asyncio.Event, keep_running: bool) -> None:
        lines = self._live.to_json(orient="records", lines=True, date_format="iso").splitlines(keepends=True)
        for part in np.array_split(lines, _SECONDS_FOR_A_DAY * _WRITES_A_SECOND):
            with self._feed.open("a") as file:
                file.writelines(part)
            await asyncio.sleep(1 / _WRITES_A_SECOND)
        await asyncio.sleep(0.5)
        trips = (self._live["event"] == plant.TARGET).sum()
        self._console.print(
            f"\n{self._tally['hit']} of {self._tally['firing']} warnings came true, on a day with {trips} trips.",
            style="bold",
        )
        if keep_running:
            self._console.print(f"The daemon's metrics are at http://{_ADDRESS}/metrics. Ctrl-C stops it.")
        else:
            stop.set()

    def _print(self, lines: Sequence[bytes]) -> None:
        for line in map(json.loads, lines):
            self._tally[line["status"]] += 1
            self._tally["hit"] += line.get("hit", False)
            self._console.print(Text.assemble(f"{_clock(line['time'])}  {line['entity']}  ", *_tell(line)))


def _tell(line: Line) -> tuple[tuple[str, str], str]:
    if line["status"] == "firing":
        minutes = math.ceil((pd.Timestamp(line["expected"][1]) - pd.Timestamp(line["time"])).total_seconds() / 60)
        soonest = (pd.Timestamp(line["expected"][0]) - pd.Timestamp(line["time"])) // pd.Timedelta("1min")
        record = "right {} of {}".format(*line["right"])
        evidence = ", then ".join(f"{step['event']} at {_clock(step['time'])}" for step in line["evidence"])
        return (
            "firing   ",
            "bold yellow",
        ), f"  {line['target']} expected in {soonest} to {minutes}m ({record}): {evidence}"
    if line["status"] == "confirmed":
        return (
            "confirmed",
            "bold green",
        ), f"  {line['target']} came {describe_duration(line['notice_seconds'] * SECOND)} after the warning"
    return ("expired  ", "dim"), f"  no {line['target']}: a false alarm"


def _clock(time: str) -> str:
    return time[11:19]
