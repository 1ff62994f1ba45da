"""Decide when to re-mine, and keep what comes of it."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable

from forewarn.arrays import State
from forewarn.durations import NEVER, SECOND
from forewarn.errors import InputError
from forewarn.observations.habits import Habits
from forewarn.patterns.combining import still_wanted
from forewarn.patterns.model import Learned, Model, Wish
from forewarnd.config import Config
from forewarnd.remining.job import Job
from forewarnd.remining.process import Failure, run_apart
from forewarnd.remining.versions import Versions
from forewarnd.store.lease import Lease

OUTCOMES = ("promoted", "waiting", "unchanged", "failed", "timed_out", "out_of_memory")

_log = logging.getLogger(__name__)


class Reminer:
    """`last` is plain data about the latest run. `drift` says what has drifted since it began, if anything."""

    def __init__(self, config: Config, versions: Versions, lease: Lease, state: State | None) -> None:
        self.outcomes = Counter[str]()
        self.last: State = state["last"] if state else {}
        self.drift: str | None = state["drift"] if state else None
        self.running: asyncio.Task[None] | None = None
        self._config, self._settings, self._versions, self._lease = config, config.remine, versions, lease
        self._started = time.time()

    def state(self) -> State:
        return {"last": self.last, "drift": self.drift}

    def reason_to_run(self, wishes: list[Wish], now: int, extent: list[int] | None, is_caught_up: bool) -> str | None:
        """`now` is the event time. `extent` is history's, or None if it has more that is not written yet."""
        wall, every = time.time(), self._settings.every
        if self.last.get("wishes") != [wish.to_plain() for wish in wishes]:
            has_waited = is_caught_up or (wall - self._started) * SECOND >= every
            return ("changed targets" if self.last else "first run") if has_waited else None
        # It rests for as long as it ran, so that a backlog or a restless plant cannot keep a core busy.
        if wall - self.last["ended"] < self.last["ended"] - self.last["began"] or extent == self.last["history"]:
            return None
        is_due = (wall - self.last["began"]) * SECOND >= every or (is_caught_up and now - self.last["clock"] >= every)
        if extent and self.last["history"] and extent[1] > self.last["history"][1]:
            return "import"
        return f"drift in {self.drift}" if self.drift else "schedule" if is_due else None

    def start(
        self, reason: str, wishes: list[Wish], given: Model, flush: Callable[[], Awaitable[tuple[int, list[int]]]]
    ) -> None:
        """`flush` writes history out, and returns the event time and its extent."""
        self.running = asyncio.create_task(self._run(reason, wishes, given, flush))

    async def stop(self) -> None:
        if running := self.running:
            running.cancel()
            await asyncio.wait([running])

    async def _run(
        self, reason: str, wishes: list[Wish], given: Model, flush: Callable[[], Awaitable[tuple[int, list[int]]]]
    ) -> None:
        began, clock, extent, self.drift = time.time(), NEVER, list[int](), None
        try:
            clock, extent = await flush()
            outcome, notes = await self._remine(reason, wishes, given)
        except Failure as failure:
            outcome, notes = failure.args[0], [failure.args[1]]
        except (OSError, InputError, ValueError) as error:
            outcome, notes = "failed", [str(error)]
        finally:
            self.running = None
        self.outcomes[outcome] += 1
        has_failed = outcome in OUTCOMES[3:]
        told = {"reason": reason, "outcome": outcome, "notes": notes}
        self.last = told | {
            "began": began,
            "ended": time.time(),
            "clock": clock,
            "history": [] if has_failed else extent,
            "wishes": [wish.to_plain() for wish in wishes],
        }
        (_log.error if has_failed else _log.info)("re-mining has ended", extra=told)

    async def _remine(self, reason: str, wishes: list[Wish], given: Model) -> tuple[str, list[str]]:
        index = await asyncio.to_thread(self._versions.index)
        # While one waits for a person, another is worth keeping only if it is better still.
        needs_a_person = self._settings.approval or index.is_held
        holder = await asyncio.to_thread(self._versions.load, (needs_a_person and index.waiting) or index.active)
        wanted = still_wanted(holder.model, wishes, given)
        job = Job(
            history=str(self._config.history_folder),
            fields=Habits(self._config.all_fields).settings(),
            wishes=[wish.to_plain() for wish in wishes],
            given=given.to_plain(),
            learned=wanted.to_plain(),
            fitted_until={event: until for event, until in holder.fitted_until.items() if event in wanted.all_targets},
            memory=self._settings.memory,
        )
        result = await run_apart(job, self._settings.timeout / SECOND)
        if result.learned is None:
            return "unchanged", result.notes
        replaces = None if needs_a_person else index.active
        learned = Learned(Model.parse(result.learned), result.fitted_until)
        await self._lease.check()
        index = await asyncio.to_thread(self._versions.add, learned, reason, result.notes, replaces)
        return "waiting" if index.waiting else "promoted", result.notes
