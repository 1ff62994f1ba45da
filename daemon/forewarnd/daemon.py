"""The service: poll, process, send, and now and then take a snapshot.

A snapshot is four steps, and a crash after any of them loses nothing:

1. Copy the shard's state, the source's position, the alert file's bookmark and the unsent lines, between two polls.
2. Flush the alert file to disk, so that every line before the bookmark is there, and write the new part of history.
3. Replace the snapshot atomically. Until then a restart uses the one before, and reads the same records again.
4. Commit the offsets, which nothing reads back.
"""

import asyncio
import logging
import time
from collections.abc import Callable

from forewarn.arrays import State
from forewarn.durations import FOREVER, SECOND
from forewarn.errors import InputError
from forewarn.observations.batch import Batch
from forewarn.patterns.lines import Line
from forewarn.sequences.window import shown
from forewarn.warm_up import compile_engine
from forewarnd.config import Config
from forewarnd.history.recorder import Recorder
from forewarnd.shard import Shard
from forewarnd.sinks.alert_file import AlertFile
from forewarnd.sinks.kafka import KafkaSink
from forewarnd.sinks.quarantine import Quarantine
from forewarnd.sources import open_source
from forewarnd.sources.base import Poll
from forewarnd.steward import Models, Steward
from forewarnd.store import Store

_SHORTEST_WAIT, _LONGEST_WAIT = 0.02, 0.5

# With this many alert lines unsent, reading stops until the topic takes them.
_MOST_UNSENT = 100_000

# With this many values that history has not written, a snapshot is due at once. With ten times that, reading stops.
_UNSAVED_CELLS = 5_000_000

_log = logging.getLogger(__name__)


class Daemon:
    """`show` is called with alert lines once they are in the file."""

    def __init__(self, config: Config, models: Models, store: Store, show: Callable[[list[Line]], None]) -> None:
        saved = store.load() or {}
        self.shard = Shard(models.running, config.lateness, config.max_ahead, saved.get("shard"))
        self.source = open_source(config.source, models.layout, saved.get("source", {}))
        self.recorder = None
        if config.history.enabled:
            self.recorder = Recorder(config.history_folder, saved.get("history"), self.shard.engine.now)
        self.steward = Steward(config, models, self.shard, self.recorder, saved.get("steward", {}))
        self.quarantine = Quarantine(store.folder / "quarantine.jsonl")
        self.late = Quarantine(store.folder / "late.jsonl")
        self._unsent: list[Line] = saved.get("unsent", [])
        self.topic = KafkaSink(config.alert_topic, self._unsent) if config.alert_topic else None
        self.is_running = False
        self.polled_at = time.monotonic()
        self.saved_at = 0.0
        self.failed_snapshots = 0
        self._alert_file = AlertFile(config.alert_file, saved.get("alert_file"))
        self._store, self._show = store, show
        self._seconds_between_snapshots = config.snapshot_every / SECOND
        self._has_unsaved_work = False
        self._caught_up_once: set[str] = set()
        self._next_snapshot = self._saved_as_of = 0.0
        self._has_failed_to_save, self._saved = False, asyncio.Condition()
        window = self.shard.engine.derivation.window
        self._emergences_reported = window.emerged if window else 0
        self._reported_problem = self.problem

    @property
    def problem(self) -> str | None:
        """Why nothing is being read, if that is so."""
        return self._reason_to_pause or self.source.problem

    @property
    def _reason_to_pause(self) -> str | None:
        if self.topic and len(self._unsent) > _MOST_UNSENT:
            return f"reading is paused, because over {_MOST_UNSENT:,} alert lines have not reached their topic"
        if self.recorder and self.recorder.unsaved_cells > 10 * _UNSAVED_CELLS:
            return "reading is paused, because history is not being written"
        return None

    async def run(self, stop: asyncio.Event) -> None:
        """Run until `stop` is set or the source ends. After any error the last snapshot stands."""
        await self.steward.catch_up()
        # Without a first snapshot, a restart could not tell this run's alert lines from older ones.
        await self._save(*self._capture())
        await asyncio.to_thread(compile_engine)
        stewarding = asyncio.create_task(self.steward.run(self._flush))
        sender = asyncio.create_task(self.topic.run()) if self.topic else None
        try:
            self.is_running, self.polled_at = True, time.monotonic()
            await self._consume(stop, sender)
            self.is_running = False
            await _end(stewarding)
            if self.topic:
                await self.topic.drain()
            await self._save(*self._capture())
            await self.steward.tidy()
            _log.info("stopped", extra={"observations": self.shard.observations, "unsent": len(self._unsent)})
        finally:
            await _end(stewarding, sender)
            await self.source.close()

    async def _consume(self, stop: asyncio.Event, sender: asyncio.Task[None] | None) -> None:
        saving: asyncio.Task[None] | None = None
        try:
            while not stop.is_set():
                if sender and sender.done():
                    sender.result()
                poll = await self._poll()
                self._report_problem()
                await self._process(poll)
                if poll.finished:
                    return
                if self._is_snapshot_due and (not saving or saving.done()):
                    saving = asyncio.create_task(self._save_or_report(*self._capture()))
                # A source with a backlog never waits, and the other tasks need their turn.
                await asyncio.sleep(0)
        finally:
            if saving:
                await saving

    @property
    def _is_snapshot_due(self) -> bool:
        is_full = self.recorder and self.recorder.unsaved_cells > _UNSAVED_CELLS and not self._has_failed_to_save
        return self._has_unsaved_work and bool(is_full or time.monotonic() >= self._next_snapshot)

    async def _flush(self) -> None:
        """Return once a snapshot has all that was read before the call."""
        asked, self._has_unsaved_work, self._next_snapshot = time.monotonic(), True, 0
        async with self._saved:
            await self._saved.wait_for(lambda: self._saved_as_of >= asked)

    async def _poll(self) -> Poll:
        if self._reason_to_pause:
            await asyncio.sleep(_SHORTEST_WAIT)
            return Poll({})
        wait = min(max(self.shard.next_due_in / SECOND, _SHORTEST_WAIT), _LONGEST_WAIT)
        self.source.layout = self.steward.models.layout
        poll = await self.source.poll(wait, self.shard.paused)
        if self.source.has_new_start:
            self.source.has_new_start, self._has_unsaved_work, self._next_snapshot = False, True, 0
        return poll

    def _report_problem(self) -> None:
        if self.problem == self._reported_problem:
            return
        self._reported_problem = self.problem
        if self.problem:
            _log.error("the source is not being read; trying again", extra={"cause": self.problem})
        else:
            _log.info("reading the source")

    async def _process(self, poll: Poll) -> None:
        if len(poll.decoded.batch) and self.shard.engine.entities.first_observation == FOREVER:
            await self.steward.catch_up(min(int(poll.decoded.batch.time.min()), time.time_ns() // 1000))
        before, self.polled_at = self.polled_at, time.monotonic()
        lines, rejections, late, observed = self.shard.take(
            poll, time.time_ns() // 1000, round((self.polled_at - before) * SECOND)
        )
        if self.recorder:
            self.recorder.add(observed)
        self.steward.has_caught_up |= bool(poll.caught_up) and all(poll.caught_up.values())
        self.quarantine.keep(rejections, poll.describe)
        self.late.keep(late, poll.describe)
        await self._send(lines)
        is_waiting = poll.caught_up and self.shard.engine.next_due < FOREVER
        self._report_emergences()
        self._has_unsaved_work |= bool(is_waiting or any(poll.sizes.values()))
        self._caught_up_once.update(partition for partition, is_done in poll.caught_up.items() if is_done)
        if poll.caught_up and self._caught_up_once.issuperset(poll.caught_up):
            await self._send(self._alert_file.end_orphans(self.shard.ordering.now, self.shard.ordering.behind))

    def _report_emergences(self) -> None:
        window = self.shard.engine.derivation.window
        if window and window.emerged > self._emergences_reported:
            for emergence in window.emergences[self._emergences_reported - window.emerged :]:
                _log.info("a sequence is emerging", extra=shown(emergence))
            self._emergences_reported = window.emerged

    async def _send(self, lines: list[Line]) -> None:
        if lines:
            self._has_unsaved_work = True
            self._show(self._alert_file.write(lines))
            # All of them: being in the file does not prove that a line reached the topic before a crash.
            if self.topic:
                await self.topic.send(lines)

    def _capture(self) -> tuple[State, list[Batch], float]:
        """The state, the observations that history has not written, and the time."""
        self._has_unsaved_work = False
        self._next_snapshot = time.monotonic() + self._seconds_between_snapshots
        state = {
            "shard": self.shard.state(),
            "source": self.source.position(),
            "alert_file": self._alert_file.state(),
            "unsent": self._unsent.copy(),
            "history": self.recorder and self.recorder.state(),
            "steward": self.steward.state(),
        }
        return state, self.recorder.unsaved.copy() if self.recorder else [], time.monotonic()

    async def _save(self, state: State, observed: list[Batch], captured: float) -> None:
        await asyncio.to_thread(self._alert_file.sync)
        if self.recorder:
            await asyncio.to_thread(self.recorder.write, observed)
        await asyncio.to_thread(self._store.save, state)
        if self.recorder:
            self.recorder.commit(observed)
        self.saved_at, self._saved_as_of, self._has_failed_to_save = time.time(), captured, False
        async with self._saved:
            self._saved.notify_all()
        await self.source.commit(state["source"])

    async def _save_or_report(self, state: State, observed: list[Batch], captured: float) -> None:
        """Warnings matter more than a snapshot, and the one before still holds."""
        try:
            await self._save(state, observed, captured)
        except (OSError, InputError) as error:
            self.failed_snapshots += 1
            self._has_unsaved_work = self._has_failed_to_save = True
            _log.error("could not write the snapshot", extra={"cause": str(error)})


async def _end(*tasks: asyncio.Task[None] | None) -> None:
    for task in filter(None, tasks):
        task.cancel()
        await asyncio.wait([task])
