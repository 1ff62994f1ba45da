"""Every partition of some Kafka topics, as JSON records.

The snapshot's offsets are the truth. Those committed to the group only serve lag dashboards.
"""

import asyncio
import logging
import time
from collections.abc import Mapping
from itertools import chain

from aiokafka import AIOKafkaConsumer, TopicPartition

from forewarn.arrays import State
from forewarn.observations.columns import Layout
from forewarn.observations.json_records import decode_json
from forewarnd import kafka
from forewarnd.config import KafkaInput
from forewarnd.sources.base import Poll, Source

_RECORDS_IN_A_POLL = 50_000
_SECONDS_BETWEEN_LISTINGS = 10
_SECONDS_BEFORE_RETRY = 1

_log = logging.getLogger(__name__)


def _name(partition: TopicPartition) -> str:
    return f"{partition.topic}:{partition.partition}"


class KafkaSource(Source):
    def __init__(self, settings: KafkaInput, layout: Layout, position: State) -> None:
        self._settings, self.layout = settings, layout
        self._next = {TopicPartition(topic, number): offset for topic, number, offset in position.get("offsets", ())}
        self._ends: dict[TopicPartition, int] = {}
        self._reader: AIOKafkaConsumer | None = None
        # A broker answers one request at a time on a connection, so the reader's would wait behind its long poll.
        self._asker: AIOKafkaConsumer | None = None
        self._listed_at = 0.0

    async def poll(self, wait: float, paused: set[str]) -> Poll:
        try:
            reader = await self._connected()
            for partition in self._ends:
                if (_name(partition) in paused) != (partition in reader.paused()):
                    (reader.pause if _name(partition) in paused else reader.resume)(partition)
            fetched = await reader.getmany(timeout_ms=int(1000 * wait), max_records=_RECORDS_IN_A_POLL)
            async with asyncio.timeout(kafka.DEADLINE):
                # Transaction markers and compaction move a position without any record.
                reached = {partition: await reader.position(partition) for partition in self._ends}
        except kafka.FAILURES as failure:
            await self._fail(failure)
            return Poll({})
        self._next |= reached
        caught_up = await self._caught_up()
        # A tombstone deletes a key; it is not an observation.
        kept = {
            partition: [each for each in records if each.value is not None] for partition, records in fetched.items()
        }
        records = list(chain.from_iterable(kept.values()))

        def describe(place: int) -> tuple[State, bytes]:
            record = records[place]
            return {"topic": record.topic, "partition": record.partition, "offset": record.offset}, record.value

        sizes = {_name(partition): len(records) for partition, records in kept.items()}
        return Poll(caught_up, decode_json([record.value for record in records], self.layout), sizes, describe)

    def position(self) -> State:
        return {"offsets": [[*partition, offset] for partition, offset in self._next.items()]}

    def lag(self) -> Mapping[str, int]:
        return {_name(partition): max(end - self._next[partition], 0) for partition, end in self._ends.items()}

    async def commit(self, position: State) -> None:
        offsets = {TopicPartition(topic, number): offset for topic, number, offset in position["offsets"]}
        if self._reader and not self.problem:
            try:
                async with asyncio.timeout(kafka.DEADLINE):
                    await self._reader.commit({each: offsets[each] for each in self._ends if each in offsets})
            except kafka.FAILURES as failure:
                _log.warning(
                    "could not commit offsets; the snapshot has them", extra={"cause": kafka.describe(failure)}
                )

    async def close(self) -> None:
        clients, self._reader, self._asker = (self._reader, self._asker), None, None
        await asyncio.gather(*map(kafka.stop, clients))

    async def _connected(self) -> AIOKafkaConsumer:
        async with asyncio.timeout(2 * kafka.DEADLINE):
            if self._reader is None or self._asker is None:
                self._asker = kafka.new_consumer(self._settings.brokers)
                await self._asker.start()
                self._reader = kafka.new_consumer(self._settings.brokers, group_id=self._settings.group)
                await self._reader.start()
                self._listed_at = -_SECONDS_BETWEEN_LISTINGS
            if time.monotonic() - self._listed_at >= _SECONDS_BETWEEN_LISTINGS:
                await self._assign(self._reader, self._asker)
                self._listed_at = time.monotonic()
        return self._reader

    async def _assign(self, reader: AIOKafkaConsumer, asker: AIOKafkaConsumer) -> None:
        partitions = await kafka.partitions_of(asker, self._settings.topics)
        if set(partitions) == reader.assignment():
            self._ends = await asker.end_offsets(partitions)
            return
        starts, ends = await asker.beginning_offsets(partitions), await asker.end_offsets(partitions)
        # A partition that is added later is read whole.
        first = ends if self._settings.start == "latest" and not self._next else starts
        self.has_new_start |= first is ends
        reader.assign(partitions)
        for partition in partitions:
            wanted = self._next.setdefault(partition, first[partition])
            if not starts[partition] <= wanted <= ends[partition]:
                self.gaps += 1
                details = {"partition": _name(partition), "wanted": wanted, "resuming_at": starts[partition]}
                _log.error(
                    "records are gone from Kafka: retention overtook us, or the topic was made anew", extra=details
                )
                self._next[partition] = starts[partition]
            reader.seek(partition, self._next[partition])
        self._ends = ends

    async def _caught_up(self) -> dict[str, bool]:
        """Only a fresh answer from the broker shows that: with the broker down, silence means nothing."""
        if self._asker and any(self._next[partition] >= end for partition, end in self._ends.items()):
            try:
                async with asyncio.timeout(kafka.DEADLINE):
                    self._ends = await self._asker.end_offsets(list(self._ends))
            except kafka.FAILURES as failure:
                await self._fail(failure)
                return {}
        self.problem = None
        return {_name(partition): self._next[partition] >= end for partition, end in self._ends.items()}

    async def _fail(self, failure: BaseException) -> None:
        """Start again with new clients, because aiokafka's can stay stuck after an outage."""
        self.problem = kafka.describe(failure)
        await self.close()
        await asyncio.sleep(_SECONDS_BEFORE_RETRY)
