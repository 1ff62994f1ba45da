"""What the daemon does beside its loop, one thing at a time: keep history tidy, swap models, and start re-mining.

Nothing here may stop alerts, so a failure is logged and counted, and the model that is running stays.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple, Self

from forewarn.arrays import State
from forewarn.durations import FOREVER, NEVER
from forewarn.engine import Engine
from forewarn.errors import InputError
from forewarn.learning.drift import Successions
from forewarn.observations.columns import Layout
from forewarn.patterns.combining import combine, still_wanted
from forewarn.patterns.model import Model
from forewarn.swapping import look_back_of, swapped, understudy
from forewarnd.config import Config
from forewarnd.history.recorder import Recorder, days_of
from forewarnd.history.upkeep import Upkeep
from forewarnd.remining.reminer import Reminer
from forewarnd.remining.versions import Versions
from forewarnd.shard import Shard

TASKS = {"reload": "change the model", "history": "use history", "remine": "start re-mining"}

_SECONDS_BETWEEN_ROUNDS = 0.5

_log = logging.getLogger(__name__)


class Models(NamedTuple):
    """`running` is the `given` model together with the learned `version`. `stamps` change when their files do."""

    given: Model
    version: int
    running: Model
    layout: Layout
    stamps: tuple[object, ...]

    @classmethod
    def load(cls, config: Config) -> Self:
        stamps, versions = stamps_of(config), Versions(config.state)
        given, version = config.load_model(), versions.index().active
        running = given
        if version:
            running = combine(given, [still_wanted(versions.load(version).model, config.wishes(given), given)])
        return cls(given, version, running, config.layout(given, running), stamps)


def stamps_of(config: Config) -> tuple[object, ...]:
    def stamp(path: Path | None) -> object:
        status = path.stat() if path and path.exists() else None
        return status and (status.st_ino, status.st_mtime_ns, status.st_size)

    return stamp(config.model), stamp(Versions(config.state).index_file)


class Steward:
    def __init__(self, config: Config, models: Models, shard: Shard, recorder: Recorder | None, state: State) -> None:
        self.models, self.versions = models, Versions(config.state)
        self.upkeep = recorder and Upkeep(recorder, config.history)
        self.reminer = None
        if recorder and config.remine.enabled and config.wishes(models.given):
            self.reminer = Reminer(config.remine, self.versions, recorder.folder, state.get("reminer"))
        self.failures, self.drifts, self.swaps = Counter[str](), Counter[str](), 0
        self.has_caught_up = False  # With the source, at any moment since the last round.
        self._config, self._shard, self._recorder = config, shard, recorder
        self._successions = Successions()
        if "successions" in state:
            self._successions.restore(state["successions"])
        self._stamps, self._tidied, self._swapping = models.stamps, list[int](), asyncio.Lock()

    def state(self) -> State:
        return {"reminer": self.reminer and self.reminer.state(), "successions": self._successions.state()}

    async def run(self, flush: Callable[[], Awaitable[None]]) -> None:
        """`flush` returns once a snapshot has been written."""
        try:
            while True:
                await asyncio.sleep(_SECONDS_BETWEEN_ROUNDS)
                async with self._swapping:
                    await self._try("reload", self._reload())
                await self.tidy()
                if self.reminer and self._recorder:
                    await self._try("remine", self._consider_remining(self.reminer, self._recorder, flush))
        finally:
            if self.reminer:
                await self.reminer.stop()

    async def tidy(self) -> None:
        await self._try("history", self._tidy())

    async def _tidy(self) -> None:
        # Files stay put while the other process reads them.
        is_read = self.reminer and self.reminer.running
        if self.upkeep and self._recorder and self._tidied != self._recorder.extent() and not is_read:
            self._tidied, running = self._recorder.extent(), self.models.running
            targets = list({*running.all_targets, *(wish.event for wish in self._config.targets)})
            await _to_its_end(self.upkeep.run, running, targets)

    async def catch_up(self, first_time: int = FOREVER) -> None:
        """At a start: give the model the past that the snapshot lacks. A new engine waits for its `first_time`."""
        engine = self._shard.engine
        is_new = engine.entities.first_observation == FOREVER
        if engine.plan.symbols and (first_time < FOREVER if is_new else engine.lacks_look_back):
            async with self._swapping:
                await self._try("history", self._swap(self.models.running, first_time - 1 if is_new else None))

    async def _reload(self) -> None:
        # A file that is still changing may be half written.
        before, self._stamps = self._stamps, stamps_of(self._config)
        if self._stamps != before or self._stamps == self.models.stamps:
            return
        old = self.models = self.models._replace(stamps=self._stamps)
        models = await asyncio.to_thread(Models.load, self._config)
        if models.running != old.running:
            await self._swap(models.running)
            self.swaps += 1
            self._shard.scorecards.outcomes.clear()
            _log.info(
                "the model has changed", extra={"version": models.version, "patterns": len(models.running.patterns)}
            )
        self.models = models

    async def _swap(self, model: Model, until: int | None = None) -> None:
        """`until` is for an engine that has seen nothing, and is how far it takes history."""
        shard, recorder = self._shard, self._recorder
        now = shard.engine.now if until is None else until
        if not recorder or (until is None and shard.engine.entities.first_observation == FOREVER):
            shard.engine = Engine.restore(model, shard.engine.state())
            return
        parts, unsaved, recorder.copies = recorder.parts(), recorder.unsaved.copy(), []

        def rehearse() -> Engine:
            first_day = next((day for day in days_of(parts, unsaved, (), NEVER) if len(day)), None)
            first = int(first_day.time.min()) if first_day else FOREVER
            since = max(now - look_back_of(model), first, recorder.whole_since)
            days = days_of(parts, unsaved, model.readings, since)
            return understudy(model, days if until is None else (day[day.time <= now] for day in days), since, now)

        try:
            rehearsed = await asyncio.to_thread(rehearse)
            if until is not None and rehearsed.entities.first_observation > until:
                return
            # Against the model that kept nothing, all that the understudy knows is new.
            engine = shard.engine if until is None else Engine(Model())
            shard.engine = swapped(engine, rehearsed, recorder.copies, shard.ordering.behind)
        except (OSError, InputError):
            # Better the new model without its past than the old one.
            shard.engine = Engine.restore(model, shard.engine.state())
            self.failures["history"] += 1
            _log.exception("could not read history, so the model starts without its look-back")
        finally:
            recorder.copies = None

    async def _consider_remining(
        self, reminer: Reminer, recorder: Recorder, flush: Callable[[], Awaitable[None]]
    ) -> None:
        await asyncio.to_thread(_import_detectors)
        fallen = self._shard.scorecards.outcomes.fallen()
        has_changed = self._successions.have_changed(self._shard.engine.transitions)
        for kind, signs in (("hits", fallen), ("transitions", ["the transition counts"] * has_changed)):
            for sign in signs:
                self.drifts[kind] += 1
                reminer.drift = sign
                _log.warning("drift", extra={"in": sign})

        async def flushed() -> tuple[int, list[int]]:
            await flush()
            return self._shard.engine.now, recorder.extent()

        wishes, extent = self._config.wishes(self.models.given), None if recorder.unsaved else recorder.extent()
        is_caught_up, self.has_caught_up = self.has_caught_up, False
        if reason := reminer.reason_to_run(wishes, self._shard.engine.now, extent, is_caught_up):
            reminer.start(reason, wishes, self.models.given, flushed)

    async def _try(self, task: str, work: Awaitable[None]) -> None:
        try:
            await work
        except Exception as error:
            self.failures[task] += 1
            is_known = isinstance(error, OSError | InputError)
            _log.error(f"could not {TASKS[task]}", extra={"cause": str(error)}, exc_info=not is_known)


async def _to_its_end(work: Callable[[Model, list[str]], None], model: Model, targets: list[str]) -> None:
    """A thread cannot be cancelled, and nothing else may touch history while it runs."""
    running = asyncio.ensure_future(asyncio.to_thread(work, model, targets))
    try:
        await asyncio.shield(running)
    finally:
        await asyncio.wait([running])


def _import_detectors() -> None:
    import river.drift  # noqa: F401  It takes a second, which the loop cannot spare.
